// RQ keeps the rule of a stream, and its packets are whole and have no gap, whenever bus mastering
// stops or starts.
module kw_pcie_requester_proof
  import kw_pkg::*;
  import kw_pcie_pkg::*;
(
    input logic clk_i, again_i, master_i, header_valid_i, read_valid_i, ready_i, mark_i,
    input logic [7:0] bytes_i
);
  logic rst, valid, last, in_packet, header_pop, beat_pop;
  logic [15:0] keep;
  logic [136:0] user;
  logic [2:0] owed_q;
  beat_t data;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_pcie_requester u_dut (
      .clk_i, .rst_i(rst), .master_i, .epoch_i('0),
      .header_valid_i, .header_pop_o(header_pop), .header_i('{address: '0, bytes: 11'(bytes_i)}),
      .beat_pop_o(beat_pop), .beat_i({512{mark_i}}), .write_sent_o(), .write_dropped_o(),
      .read_valid_i, .read_sent_o(), .read_address_i('0), .read_cells_i(4'd1), .read_tag_i('0),
      .rq_valid_o(valid), .rq_ready_i(ready_i), .rq_data_o(data), .rq_keep_o(keep),
      .rq_last_o(last), .rq_user_o(user)
  );

  kw_handshake_check #(.WIDTH(4)) u_rq (
      .clk_i, .rst_i(rst), .valid_i(valid), .ready_i, .data_i({data[511], data[0], keep[15], last})
  );

  // The top bit of the sequence number tells writes from reads.
  kw_packet_check #(.GAPLESS(1'b1)) u_packets (
      .clk_i, .rst_i(rst), .valid_i(valid), .ready_i, .last_i(last), .id_i(user[66]),
      .inside_o(in_packet)
  );

  always_ff @(posedge clk_i) begin
    owed_q <= (header_pop ? 3'((9'(bytes_i) + 9'd63) >> 6) : owed_q) - 3'(beat_pop);
    if (rst) owed_q <= '0;
  end

  always_comb begin
    assume (bytes_i != 0);
    if (!rst) begin
      start_is_marked : assert (!valid || user[20] == !in_packet);
      takes_just_its_beats : assert (header_pop ? owed_q == 0 : !beat_pop || owed_q != 0);
    end
  end
endmodule
