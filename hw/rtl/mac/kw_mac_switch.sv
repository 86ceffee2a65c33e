// Pads the core's frames, and sends each to the wire or, while `loop_i` is high, back to the core.
// It changes its way only between frames, and loses none.
module kw_mac_switch
  import kw_abi_pkg::*;
  import kw_pkg::*;
  import kw_mac_pkg::*;
(
    input logic clk_i,
    input logic rst_i,
    input logic loop_i,

    input  logic      tx_valid_i,
    output logic      tx_ready_o,
    input  mac_beat_t tx_beat_i,

    output logic      rx_valid_o,
    input  logic      rx_ready_i,
    output mac_beat_t rx_beat_o,

    input  logic      to_wire_room_i,
    output logic      to_wire_valid_o,
    output mac_beat_t to_wire_beat_o,

    input  logic      from_wire_valid_i,
    output logic      from_wire_pop_o,
    input  mac_beat_t from_wire_beat_i
);
  // The shortest Ethernet frame, less the checksum that the MAC adds.
  localparam int unsigned MIN_FRAME_BYTES = 60;
  localparam keep_t MIN_KEEP = ~(keep_t'('1) << MIN_FRAME_BYTES);

  // ---- From the core ----

  logic tx_inside_q, to_loop_q, to_loop_valid_q, loop_room, sent, tx_inside_d;
  mac_beat_t padded_q;

  assign tx_ready_o = to_loop_q ? loop_room : to_wire_room_i;
  assign sent = tx_valid_i && tx_ready_o;
  assign tx_inside_d = sent ? !tx_beat_i.last : tx_inside_q;
  assign to_wire_beat_o = padded_q;

  always_ff @(posedge clk_i) begin
    if (sent) begin
      padded_q <= tx_beat_i;
      // The bytes outside keep are left over from other frames.
      padded_q.data <= kw_parser_pkg::keep_lanes(tx_beat_i.data, tx_beat_i.keep);
      if (!tx_inside_q) padded_q.keep <= tx_beat_i.keep | MIN_KEEP;
    end
    to_wire_valid_o <= sent && !to_loop_q;
    to_loop_valid_q <= sent && to_loop_q;
    tx_inside_q <= tx_inside_d;
    if (!tx_inside_d) to_loop_q <= loop_i;
    if (rst_i) {to_wire_valid_o, to_loop_valid_q, tx_inside_q, to_loop_q} <= '0;
  end

  // ---- To the core ----

  logic rx_inside_q, from_loop_q, looped_valid, received, rx_inside_d;
  mac_beat_t looped;

  kw_fifo #(
      .data_t(mac_beat_t),
      .DEPTH (8),
      .SLACK (1)
  ) u_loop (
      .clk_i,
      .rst_i,
      .room_o (loop_room),
      .push_i (to_loop_valid_q),
      .data_i (padded_q),
      .valid_o(looped_valid),
      .pop_i  (received && from_loop_q),
      .data_o (looped)
  );

  assign rx_valid_o = from_loop_q ? looped_valid : from_wire_valid_i;
  assign rx_beat_o = from_loop_q ? looped : from_wire_beat_i;
  assign received = rx_valid_o && rx_ready_i;
  assign from_wire_pop_o = received && !from_loop_q;
  assign rx_inside_d = received ? !rx_beat_o.last : rx_inside_q;

  always_ff @(posedge clk_i) begin
    rx_inside_q <= rx_inside_d;
    // A beat on offer stays until it is taken.
    if (!rx_inside_d && (received || !rx_valid_o)) from_loop_q <= looped_valid;
    if (rst_i) {rx_inside_q, from_loop_q} <= '0;
  end
endmodule
