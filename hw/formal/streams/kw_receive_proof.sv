// The receive path's queues never overflow, by kw_fifo's own assertions, however the parser rules
// and however long they wait. Its arrivals keep the rule of a stream, and it respects each room.
module kw_receive_proof
  import kw_pkg::*;
(
    input logic clk_i, again_i, enable_i, valid_i, last_i, write_room_i, slow_room_i, ready_i
);
  logic rst, valid, write_valid, slow_valid;
  arrival_t arrival;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_receive u_dut (
      .clk_i, .rst_i(rst), .hard_rst_i(rst), .enable_i, .ready_o(), .idle_o(), .open_frame_o(),
      .addresses_i('0), .set_rule_i('0), .by_flow_i(1'b0), .slots_base_i('0),
      .slow_slots_base_i('0), .class_limit_i('1),
      .rx_valid_i(valid_i), .rx_ready_o(), .rx_data_i('0), .rx_keep_i('1), .rx_last_i(last_i),
      .rx_error_i(1'b0), .write_room_i, .write_valid_o(write_valid), .write_o(),
      .slow_room_i, .slow_valid_o(slow_valid), .slow_entry_o(),
      .release_i(1'b0), .release_index_i('0), .bad_release_o(),
      .arrival_valid_o(valid), .arrival_ready_i(ready_i), .arrival_o(arrival),
      .freed_valid_i(1'b0), .freed_ticket_i('0), .freed_account_i('0), .count_up_o()
  );

  kw_handshake_check u_out (
      .clk_i, .rst_i(rst), .valid_i(valid), .ready_i, .data_i(arrival.claim.suspendable)
  );

  always_comb begin
    if (!rst) begin
      waits_for_room : assert ((!write_valid || write_room_i) && (!slow_valid || slow_room_i));
      parser_held_back : cover (!u_dut.u_ingress.room);
      arrivals_full : cover (!u_dut.arrival_room);
    end
  end
endmodule
