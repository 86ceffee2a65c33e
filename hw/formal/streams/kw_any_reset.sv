// A reset in the first cycle, and in any other that the solver likes.
module kw_any_reset (
    input  logic clk_i,
    input  logic again_i,
    output logic rst_o
);
  logic started_q = 1'b0;

  assign rst_o = again_i || !started_q;

  always_ff @(posedge clk_i) started_q <= 1'b1;
endmodule
