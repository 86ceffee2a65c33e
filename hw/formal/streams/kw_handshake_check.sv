// The rule of a stream: valid holds, and the data stays as it is, until ready.
module kw_handshake_check #(
    parameter int unsigned WIDTH = 1
) (
    input logic             clk_i,
    input logic             rst_i,
    input logic             valid_i,
    input logic             ready_i,
    input logic [WIDTH-1:0] data_i
);
  logic stalled_q = 1'b0;
  logic [WIDTH-1:0] data_q;

  always_ff @(posedge clk_i) begin
    stalled_q <= valid_i && !ready_i && !rst_i;
    data_q <= data_i;
  end

  always_comb begin
    if (stalled_q) begin
      valid_holds : assert (valid_i);
      data_holds : assert (!valid_i || data_i == data_q);
      taken_after_a_stall : cover (ready_i);
    end
  end
endmodule
