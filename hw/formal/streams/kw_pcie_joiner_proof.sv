// kw_pcie_joiner offers a packet only once it has all of its beats, so the requester, which takes
// them with no gap, never finds the queue empty. Its packets hold just the beats that came.
module kw_pcie_joiner_proof
  import kw_pkg::*;
  import kw_pcie_pkg::*;
(
    input logic clk_i, again_i, valid_i, whole_i, more_i, is_interrupt_i, header_pop_i, beat_pop_i,
    input logic [1:0] place_i
);
  logic rst, room, room_q, header_valid, header_pop, beat_pop;
  logic [1:0] owed_q, beats;
  write_header_t header;

  assign beats = 2'((header.bytes + 11'd63) >> 6);
  assign header_pop = header_pop_i && header_valid && owed_q == 0;
  assign beat_pop = header_pop || beat_pop_i && owed_q != 0;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_pcie_joiner u_dut (
      .clk_i, .rst_i(rst), .max_payload_i(2'd0), .room_o(room), .valid_i(valid_i && room_q),
      .write_i('{
          is_interrupt: is_interrupt_i, address: 64'({place_i, 6'b0}), bytes: whole_i ? 64 : 32,
          more: more_i, data: '0
      }),
      .header_valid_o(header_valid), .header_pop_i(header_pop), .header_o(header),
      .beat_pop_i(beat_pop), .beat_o()
  );

  always_ff @(posedge clk_i) begin
    room_q <= room;
    owed_q <= (header_pop ? beats : owed_q) - 2'(beat_pop);
    if (rst) {room_q, owed_q} <= '0;
  end

  always_comb begin
    if (!rst) begin
      no_beat_left_behind :
      assert (!u_dut.u_beats.valid_o || header_valid || owed_q != 0 || u_dut.holding_q);
      within_the_payload_size : assert (!header_valid || header.address[6:0] + header.bytes <= 128);
      joined : cover (header_pop && beats == 2);
      full : cover (u_dut.u_beats.count_q == u_dut.BEATS);
    end
  end
endmodule
