// kw_tx_reader's reads keep the rule of a stream, lie within a block, and never book more of the
// reorder buffer than is free.
module kw_tx_reader_proof
  import kw_pkg::*;
  import kw_tx_pkg::*;
(
    input logic clk_i, again_i, batch_i, ready_i, free_i,
    input logic [2:0] cursor_i,
    input logic [3:0] cells_i
);
  logic rst, room, room_q, valid;
  logic [3:0] cells;
  position_t oldest_q;
  address_t address;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_tx_reader u_dut (
      .clk_i, .rst_i(rst), .rings_base_i('0), .room_o(room), .batch_valid_i(batch_i && room_q),
      .batch_ring_i('0), .batch_cursor_i(cursor_t'(cursor_i)), .batch_cells_i(16'(cells_i) + 1'b1),
      .oldest_i(oldest_q), .read_valid_o(valid), .read_ready_i(ready_i),
      .read_address_o(address), .read_cells_o(cells), .read_cookie_o()
  );

  kw_handshake_check #(.WIDTH(7)) u_out (
      .clk_i, .rst_i(rst), .valid_i(valid), .ready_i, .data_i({address[8:6], cells})
  );

  always_ff @(posedge clk_i) begin
    room_q <= room && !(batch_i && room_q) && !rst;
    if (free_i && oldest_q != u_dut.next_q) oldest_q <= oldest_q + 1'b1;
    if (rst) oldest_q <= '0;
  end

  always_comb begin
    if (!rst) begin
      within_a_block : assert (!valid || cells != 0 && address[8:6] + cells <= READ_CELLS);
      all_booked : cover (position_t'(u_dut.next_q - oldest_q) == REORDER_CELLS);
    end
  end
endmodule
