// kw_pcie_tracker gives one delivery for each receipt, with that receipt's cells, and they keep the
// rule of a stream.
module kw_pcie_tracker_proof
  import kw_pcie_pkg::*;
(
    input logic clk_i, again_i, pick_i, sent_i, valid_i, ready_i,
    input logic [2**$bits(pcie_tag_t)-1:0] busy_i,
    input epoch_t epoch_i,
    input receipt_t receipt_i
);
  logic rst, pop, valid;
  delivery_t delivery;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_pcie_tracker u_dut (
      .clk_i, .rst_i(rst), .epoch_i, .ready_o(), .sent_i, .sent_tag_i(receipt_i.tag),
      .sent_cells_i(receipt_i.cells), .sent_cookie_i('0), .busy_i, .free_o(), .free_tag_o(),
      .free_cells_o(), .receipt_valid_i(valid_i), .receipt_pop_o(pop), .receipt_i,
      .delivery_valid_o(valid), .delivery_ready_i(ready_i), .delivery_o(delivery)
  );

  kw_handshake_check #(.WIDTH($bits(delivery))) u_out (
      .clk_i, .rst_i(rst), .valid_i(valid), .ready_i, .data_i(delivery)
  );

  // A delivery that takes no cell from the queue may be a patrol's.
  kw_order_check #(.WIDTH($bits(read_cells_t)), .CAPACITY(2)) u_order (
      .clk_i, .rst_i(rst), .pick_i, .push_i(pop && receipt_i.cells != 0), .at_head_i(1'b0),
      .pushed_i(receipt_i.cells), .pop_i(valid && ready_i && delivery.queued != 0),
      .popped_i(delivery.queued), .count_o()
  );
endmodule
