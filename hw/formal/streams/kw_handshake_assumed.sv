// A stream that enters the module under proof keeps the rule that kw_handshake_check asserts.
module kw_handshake_assumed (
    input logic clk_i,
    input logic rst_i,
    input logic valid_i,
    input logic ready_i,
    input logic data_i
);
  logic stalled_q = 1'b0;
  logic data_q;

  always_ff @(posedge clk_i) {stalled_q, data_q} <= {valid_i && !ready_i && !rst_i, data_i};

  always_comb if (stalled_q) assume (valid_i && data_i == data_q);
endmodule
