// kw_slow_slots never offers a slot that the host still has, whatever the host releases.
module kw_slow_slots_proof
  import kw_abi_pkg::*;
  import kw_pkg::*;
(
    input logic clk_i, again_i, take_i, release_i,
    input ring_index_t index_i
);
  logic rst, valid, bad;
  slow_slot_t slot;
  ring_index_t filled_q, released_q, held;

  assign held = filled_q - released_q;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_slow_slots u_dut (
      .clk_i, .rst_i(rst), .valid_o(valid), .slot_o(slot), .take_i(take_i && valid),
      .release_i, .release_index_i(index_i), .bad_release_o(bad)
  );

  always_ff @(posedge clk_i) begin
    if (take_i && valid) filled_q <= filled_q + 1'b1;
    if (release_i && !bad) released_q <= index_i;
    if (rst) {filled_q, released_q} <= '0;
  end

  always_comb begin
    if (!rst) begin
      offers_the_next_if_free :
      assert (valid == (held < SLOW_SLOTS) && slot == slow_slot_t'(filled_q));
      releases_only_what_is_held :
      assert (!release_i || bad == (ring_index_t'(index_i - released_q) > held));
      full : cover (!valid);
      wrapped : cover (released_q > filled_q);
    end
  end
endmodule
