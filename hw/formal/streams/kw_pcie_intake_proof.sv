// kw_pcie_intake's queue of questions never overflows, by kw_fifo's own assertion.
module kw_pcie_intake_proof
  import kw_pkg::*;
  import kw_pcie_pkg::*;
(
    input logic clk_i, again_i, valid_i, last_i, pop_i,
    input logic [3:0] kind_i
);
  logic rst, valid;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_pcie_intake u_dut (
      .clk_i, .rst_i(rst), .cq_valid_i(valid_i), .cq_ready_o(), .cq_user_i('0), .cq_last_i(last_i),
      .cq_data_i(beat_t'(request_descriptor_t'{kind: kind_i, default: '0})),
      .write_o(), .write_wide_o(), .write_offset_o(), .write_data_o(), .bad_write_o(),
      .question_valid_o(valid), .question_pop_i(pop_i && valid), .question_o()
  );

  always_comb if (!rst) full : cover (u_dut.u_questions.count_q == u_dut.QUESTIONS);
endmodule
