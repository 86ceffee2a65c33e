// kw_mac_receive's landing queue has slack enough for the span, by kw_fifo's own assertion, and a
// reset never lets the tail of a frame into it.
module kw_mac_receive_proof (
    input logic mac_clk_i, clk_i, again_i, valid_i, last_i, pop_i
);
  logic rst, valid, pushed, on_span_q = 1'b0, in_queue_q;

  assign pushed = u_dut.u_landing.push_i;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_mac_receive u_dut (
      .mac_clk_i, .mac_open_i(1'b1), .mac_cut_i(1'b0), .mac_valid_i(valid_i),
      .mac_beat_i('{last: last_i, default: '0}), .clk_i, .rst_i(rst), .valid_o(valid),
      .pop_i(pop_i && valid), .beat_o(), .dropped_o()
  );

  // Whether each is inside a frame.
  always_ff @(posedge clk_i) begin
    if (u_dut.near_valid) on_span_q <= !u_dut.near_beat.last;
    if (pushed) in_queue_q <= !u_dut.near_beat.last;
    if (rst) in_queue_q <= 1'b0;
  end

  always_comb begin
    if (!rst) begin
      only_whole_frames : assert (!u_dut.near_valid || pushed == (on_span_q == in_queue_q));
      tail_skipped : cover (u_dut.near_valid && !pushed);
      full : cover (u_dut.u_landing.count_q == u_dut.u_landing.DEPTH);
    end
  end
endmodule
