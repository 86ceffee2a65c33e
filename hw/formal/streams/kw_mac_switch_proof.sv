// kw_mac_switch sends each frame one way, whole, and never mixes the wire's frames with the loop's.
// A beat's `error` bit says here whether it came from the wire.
module kw_mac_switch_proof
  import kw_mac_pkg::*;
(
    input logic clk_i, again_i, loop_i, tx_valid_i, tx_last_i, rx_ready_i,
    input logic wire_room_i, wire_valid_i, wire_last_i
);
  logic rst, tx_ready, rx_valid, to_wire_valid, wire_pop, looped, sent_q, last_q;
  mac_beat_t rx_beat, to_wire_beat;

  assign looped = rx_valid && rx_ready_i && !rx_beat.error;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_mac_switch u_dut (
      .clk_i, .rst_i(rst), .loop_i,
      .tx_valid_i, .tx_ready_o(tx_ready), .tx_beat_i('{last: tx_last_i, default: '0}),
      .rx_valid_o(rx_valid), .rx_ready_i, .rx_beat_o(rx_beat),
      .to_wire_room_i(wire_room_i), .to_wire_valid_o(to_wire_valid), .to_wire_beat_o(to_wire_beat),
      .from_wire_valid_i(wire_valid_i), .from_wire_pop_o(wire_pop),
      .from_wire_beat_i('{last: wire_last_i, error: 1'b1, default: '0})
  );

  kw_handshake_assumed u_from_wire (
      .clk_i, .rst_i(rst), .valid_i(wire_valid_i), .ready_i(wire_pop), .data_i(wire_last_i)
  );

  kw_handshake_check #(.WIDTH(2)) u_rx (
      .clk_i, .rst_i(rst), .valid_i(rx_valid), .ready_i(rx_ready_i),
      .data_i({rx_beat.last, rx_beat.error})
  );

  kw_packet_check u_rx_frames (
      .clk_i, .rst_i(rst), .valid_i(rx_valid), .ready_i(rx_ready_i), .last_i(rx_beat.last),
      .id_i(rx_beat.error), .inside_o()
  );

  kw_packet_check u_tx_frames (
      .clk_i, .rst_i(rst), .valid_i(sent_q && !rst), .ready_i(1'b1), .last_i(last_q),
      .id_i(to_wire_valid), .inside_o()
  );

  always_ff @(posedge clk_i) {sent_q, last_q} <= {tx_valid_i && tx_ready && !rst, tx_last_i};

  always_comb begin
    if (!rst) begin
      goes_one_way : assert (2'(to_wire_valid) + 2'(u_dut.u_loop.push_i) == 2'(sent_q));
      wire_beat_taken_once : assert (wire_pop == (rx_valid && rx_ready_i && rx_beat.error));
      loop_beat_taken_once : assert (u_dut.u_loop.pop_i == looped);
      loop_full : cover (u_dut.u_loop.count_q == 8);
    end
  end
endmodule
