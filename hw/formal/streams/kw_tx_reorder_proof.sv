// kw_tx_reorder gives each cell once and in its place, in whatever order the completions come.
module kw_tx_reorder_proof
  import kw_pkg::*;
  import kw_tx_pkg::*;
(
    input logic clk_i, again_i, valid_i, mark_i, error_i, pop_i,
    input cookie_t cookie_i
);
  logic rst, ready, arrived, failed, pop, popped_q, due_q;
  logic [REORDER_CELLS-1:0] stored_q, marks_q, errors_q;
  cookie_t next_q;
  position_t oldest;
  beat_t data;

  assign pop = pop_i && arrived && ready;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_tx_reorder u_dut (
      .clk_i, .rst_i(rst), .completion_valid_i(valid_i), .completion_cookie_i(cookie_i),
      .completion_data_i(beat_t'(mark_i)), .completion_error_i(error_i), .oldest_o(oldest),
      .arrived_o(arrived), .failed_o(failed), .pop_i(pop), .data_o(data), .ready_o(ready)
  );

  always_ff @(posedge clk_i) begin
    {popped_q, due_q} <= {pop, marks_q[next_q]};
    if (pop) {stored_q[next_q], next_q} <= {1'b0, cookie_t'(next_q + 1'b1)};
    if (valid_i && ready) begin
      {stored_q[cookie_i], marks_q[cookie_i], errors_q[cookie_i]} <= {1'b1, mark_i, error_i};
    end
    if (rst) {stored_q, next_q, popped_q} <= '0;
  end

  always_comb begin
    if (!rst && ready) begin
      // The reader books a place only once it is free.
      assume (!valid_i || !stored_q[cookie_i]);
      arrived_is_right : assert (arrived == stored_q[next_q]);
      in_order : assert ((!popped_q || data[0] == due_q) && (!pop || failed == errors_q[next_q]));
      full : cover (stored_q == '1);
      overtaken : cover (stored_q != 0 && !arrived);
      wrapped : cover (oldest > REORDER_CELLS && pop && valid_i);
    end
  end
endmodule
