// kw_cdc_word carries a pointer that jumps, between clocks of any ratio.
module kw_cdc_word_proof (
    input logic step_i, from_clk_i, to_clk_i,
    input logic [1:0] jump_i
);
  typedef logic [1:0] word_t;

  word_t word_q = '0, shown_q = '0, held_q = '0;
  word_t copy;
  // The values at which the word stopped, and not jumped over, in its latest lap.
  logic [3:0] stops_q = 4'b1;
  logic settled;

  kw_cdc_word #(.WIDTH(2)) u_dut (.from_clk_i, .word_i(word_q), .to_clk_i, .word_o(copy));

  kw_rounds #(.MOST(10)) u_rounds (
      .step_i, .edges_i({from_clk_i, to_clk_i}), .restart_i(from_clk_i && jump_i != 0),
      .over_o(settled)
  );

  always_ff @(posedge from_clk_i) begin
    word_q <= word_q + jump_i;
    for (int unsigned n = 1; n <= 3; n++) begin
      if (n <= jump_i) stops_q[word_t'(word_q+n)] <= n == jump_i;
    end
  end

  always_ff @(posedge to_clk_i) {shown_q, held_q} <= {copy, u_dut.held_q};

  always_comb begin
    // It never laps its copy.
    assume (3'(word_t'(word_q - shown_q)) + 3'(jump_i) <= 3);
    shows_past_values_in_order :
    assert (stops_q[copy] && word_t'(copy - shown_q) <= word_t'(word_q - shown_q));
    // This gives the bits a whole cycle to cross.
    captured_only_when_still : assert (u_dut.offered == u_dut.taken_q || u_dut.held_q == held_q);
    reaches_the_latest : assert (!settled || copy == word_q);
    wrapped : cover (copy < shown_q);
    has_settled : cover (settled && copy != 0);
  end
endmodule
