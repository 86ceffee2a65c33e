// kw_rings' three queues never overflow, by kw_fifo's own assertions, and its writes keep the rule
// of a stream.
module kw_rings_proof
  import kw_pkg::*;
(
    input logic clk_i, again_i, enable_i, dispatch_i, slow_i, arm_i, ready_i,
    input ring_t ring_i,
    input worker_t worker_i
);
  logic rst, dispatch_room, slow_room, valid, is_interrupt;
  logic [DISPATCH_SLACK-1:0] rooms_q;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_rings u_dut (
      .clk_i, .rst_i(rst), .enable_i, .base_i('0), .ready_o(), .idle_o(),
      .dispatch_room_o(dispatch_room), .dispatch_valid_i(dispatch_i && rooms_q[0]),
      .dispatch_worker_i(worker_i), .dispatch_entry_i('0),
      .slow_room_o(slow_room), .slow_valid_i(slow_i && slow_room), .slow_entry_i('0),
      .arm_i, .arm_ring_i(ring_i), .arm_index_i('0), .asleep_o(),
      .write_valid_o(valid), .write_ready_i(ready_i), .write_interrupt_o(is_interrupt),
      .write_address_o(), .write_entry_o(), .interrupt_o()
  );

  kw_handshake_check u_out (.clk_i, .rst_i(rst), .valid_i(valid), .ready_i, .data_i(is_interrupt));

  always_ff @(posedge clk_i) rooms_q <= rst ? '0 : {dispatch_room, rooms_q[DISPATCH_SLACK-1:1]};

  always_comb begin
    assume (ring_i < RINGS);
    if (!rst) all_full : cover (u_dut.u_dispatches.count_q == 16 && !slow_room && !u_dut.room);
  end
endmodule
