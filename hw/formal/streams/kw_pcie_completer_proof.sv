// kw_pcie_completer answers each question once, and keeps the rule of a stream on both sides.
module kw_pcie_completer_proof
  import kw_pkg::*;
  import kw_pcie_pkg::*;
(
    input logic clk_i, again_i, valid_i, read_ready_i, answer_valid_i, fenced_i, ready_i,
    input question_t question_i,
    input logic [31:0] answer_i
);
  logic rst, pop, read_valid, valid, owed_q;
  logic [15:0] keep;
  bar_offset_t offset;
  beat_t data;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_pcie_completer u_dut (
      .clk_i, .rst_i(rst), .question_valid_i(valid_i), .question_pop_o(pop), .question_i,
      .refused_o(), .read_valid_o(read_valid), .read_ready_i, .read_offset_o(offset),
      .answer_valid_i, .answer_i, .fence_o(), .fenced_i,
      .cc_valid_o(valid), .cc_ready_i(ready_i), .cc_data_o(data), .cc_keep_o(keep),
      .cc_last_o(), .cc_user_o()
  );

  kw_handshake_check #(.WIDTH($bits(offset))) u_bar (
      .clk_i, .rst_i(rst), .valid_i(read_valid), .ready_i(read_ready_i), .data_i(offset)
  );

  kw_handshake_check #(.WIDTH(4)) u_cc (
      .clk_i, .rst_i(rst), .valid_i(valid), .ready_i,
      .data_i({data[128], data[96], data[64], keep[4]})
  );

  always_ff @(posedge clk_i) owed_q <= !rst && (pop || owed_q && !(valid && ready_i));

  always_comb if (!rst) one_answer_each : assert (owed_q ? !pop : !valid);
endmodule
