// kw_write_queue keeps the order in which it took the writes, and serves its sources as it says.
module kw_write_queue_proof
  import kw_pkg::*;
#(
    parameter int unsigned SOURCES = 3
) (
    input logic clk_i, again_i, pick_i, frame_wanted_i, frame_data_i, frame_more_i, ready_i,
    input logic [SOURCES-1:0] short_valid_i, short_data_i
);
  logic rst, frame_room, frame_valid, valid, frame_coming_q;
  logic [SOURCES-1:0] short_ready, taken, starved;
  logic [2:0] count;
  short_write_t shorts[SOURCES];
  write_t write;

  assign frame_valid = frame_wanted_i && frame_room;
  assign taken = short_valid_i & short_ready;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_write_queue #(.SOURCES(SOURCES)) u_dut (
      .clk_i, .rst_i(rst), .frame_room_o(frame_room), .frame_valid_i(frame_valid),
      .frame_i('{data: beat_t'(frame_data_i), more: frame_more_i, default: '0}),
      .short_valid_i, .short_ready_o(short_ready), .short_i(shorts),
      .valid_o(valid), .ready_i, .write_o(write)
  );

  kw_order_check #(.WIDTH(2), .CAPACITY(4)) u_order (
      .clk_i, .rst_i(rst), .pick_i, .push_i(frame_valid || taken != 0), .at_head_i(1'b0),
      .pushed_i(frame_valid ? {frame_data_i, frame_more_i} : {|(short_data_i & taken), 1'b0}),
      .pop_i(valid && ready_i), .popped_i({write.data[0], write.more}), .count_o(count)
  );

  kw_handshake_check #(.WIDTH(2)) u_out (
      .clk_i, .rst_i(rst), .valid_i(valid), .ready_i, .data_i({write.data[0], write.more})
  );

  for (genvar source = 0; source < SOURCES; source++) begin : g_source
    logic [$clog2(SOURCES):0] passed_over_q;

    assign shorts[source] = '{data: 128'(short_data_i[source]), default: '0};

    kw_handshake_assumed u_in (
        .clk_i, .rst_i(rst), .valid_i(short_valid_i[source]), .ready_i(short_ready[source]),
        .data_i(short_data_i[source])
    );

    always_ff @(posedge clk_i) begin
      if (taken != 0) passed_over_q <= passed_over_q + 1'b1;
      if (rst || taken[source] || !short_valid_i[source]) passed_over_q <= '0;
    end

    assign starved[source] = passed_over_q >= SOURCES;
  end

  always_ff @(posedge clk_i) begin
    if (frame_room) frame_coming_q <= frame_valid && frame_more_i;
    if (rst) frame_coming_q <= 1'b0;
  end

  always_comb begin
    if (!rst) begin
      takes_one_at_a_time : assert ($countones({taken, frame_valid}) <= 1);
      frame_stays_together : assert (!frame_coming_q || taken == 0);
      short_writes_go_first : assert (frame_coming_q || short_valid_i == 0 || !frame_valid);
      served_in_rotation : assert (starved == 0);
      valid_is_right : assert (valid == (count != 0));
      all_wait_for_a_frame : cover (frame_coming_q && frame_valid && short_valid_i == '1);
    end
  end
endmodule
