// kw_pcie_receiver's queues never overflow, by kw_fifo's own assertion, whatever comes on RC.
module kw_pcie_receiver_proof (
    input logic clk_i, again_i, valid_i, last_i, receipt_pop_i, cell_pop_i
);
  logic rst, valid;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_pcie_receiver u_dut (
      .clk_i, .rst_i(rst), .rc_valid_i(valid_i), .rc_ready_o(), .rc_data_i('0), .rc_last_i(last_i),
      .rc_discontinue_i(1'b0), .receipt_valid_o(valid), .receipt_pop_i(receipt_pop_i && valid),
      .receipt_o(), .cell_pop_i(cell_pop_i && u_dut.u_cells.valid_o), .cell_o()
  );

  always_comb begin
    if (!rst) begin
      receipts_full : cover (u_dut.u_receipts.count_q == u_dut.DEPTH);
      cells_full : cover (!u_dut.cell_room);
    end
  end
endmodule
