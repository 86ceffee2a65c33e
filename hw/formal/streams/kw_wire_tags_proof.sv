// kw_wire_tags offers only a tag that is free, with the generation that it came back with, and
// loses none. The scheduler's proof assumes the first two, and proves what is assumed here.
module kw_wire_tags_proof
  import kw_abi_pkg::*;
  import kw_pkg::*;
(
    input logic clk_i, again_i, take_i, freed_i, generation_i,
    input logic [$clog2(WIRE_TAGS)-1:0] tag_i
);
  logic rst, ready, valid, take, was_free_q;
  logic [WIRE_TAGS-1:0] out_q, generations_q;
  ticket_t ticket;

  assign take = take_i && valid && ready;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_wire_tags u_dut (
      .clk_i, .rst_i(rst), .ready_o(ready), .class_limit_i('1), .valid_o(valid), .ticket_o(ticket),
      .class_full_o(), .take_i(take), .take_account_i('0), .freed_valid_i(freed_i),
      .freed_ticket_i('{tag_t'(tag_i), generation_t'(generation_i)}), .freed_account_i('0)
  );

  kw_handshake_check #(.WIDTH($bits(tag_t) + 1)) u_out (
      .clk_i, .rst_i(rst), .valid_i(valid), .ready_i(take),
      .data_i({ticket.tag, ticket.generation[0]})
  );

  always_ff @(posedge clk_i) begin
    if (take) out_q[ticket.tag] <= 1'b1;
    if (freed_i) {out_q[tag_i], generations_q[tag_i]} <= {1'b0, generation_i};
    was_free_q <= ready && !take && out_q != '1;
    if (rst) {out_q, generations_q, was_free_q} <= '0;
  end

  always_comb begin
    if (!rst) begin
      assume (!freed_i || out_q[tag_i]);
      offers_a_free_ticket :
      assert (!valid || ticket.tag < WIRE_TAGS && !out_q[ticket.tag]
          && ticket.generation[0] == generations_q[ticket.tag]);
      none_lost : assert (!was_free_q || valid);
      all_taken : cover (out_q == '1);
      offered_again : cover (valid && ticket.generation != 0);
    end
  end
endmodule
