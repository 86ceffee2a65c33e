// kw_tx_status, and the kw_tx_turns in it: a ring with news waits in the queue, its turn shows its
// newest index, and the write of it keeps the rule of a stream. One ring stands for all.
module kw_tx_status_proof
  import kw_abi_pkg::*;
  import kw_pkg::*;
(
    input logic clk_i, again_i, valid_i, index_i, ready_i,
    input ring_t ring_i
);
  logic rst, valid, idle, news_q, newest_q, due_q;
  ring_t chosen_q;
  address_t address;
  tx_status_t status;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_tx_status u_dut (
      .clk_i, .rst_i(rst), .status_base_i('0), .progress_valid_i(valid_i),
      .progress_ring_i(ring_i), .progress_consumed_i(16'(index_i)),
      .status_valid_o(valid), .status_ready_i(ready_i), .status_address_o(address),
      .status_data_o(status), .idle_o(idle)
  );

  kw_handshake_check #(.WIDTH(9)) u_out (
      .clk_i, .rst_i(rst), .valid_i(valid), .ready_i, .data_i({address[7:0], status.consumed[0]})
  );

  always_ff @(posedge clk_i) begin
    chosen_q <= chosen_q;
    if (u_dut.start && u_dut.turns.next_ring_o == chosen_q) {news_q, due_q} <= {1'b0, newest_q};
    if (valid_i && ring_i == chosen_q) {news_q, newest_q} <= {1'b1, index_i};
    if (rst) news_q <= 1'b0;
  end

  always_comb begin
    assume (ring_i < RINGS);
    if (!rst) begin
      no_news_lost : assert (!news_q || !idle);
      shows_the_newest :
      assert (!valid || address != CELL_BYTES * chosen_q || status.consumed[0] == due_q);
      every_ring_waits : cover (u_dut.turns.queue.count_q == RINGS);
    end
  end
endmodule
