// What goes into a queue comes out once, unchanged and in its turn.
//
// It counts the items, and follows one through. The solver picks which, so that stands for all.
module kw_order_check #(
    parameter int unsigned WIDTH = 1,
    parameter int unsigned CAPACITY = 2,
    localparam type count_t = logic [$clog2(CAPACITY+2)-1:0]
) (
    input logic clk_i,
    input logic rst_i,
    input logic pick_i,

    input logic             push_i,
    input logic             at_head_i,
    input logic [WIDTH-1:0] pushed_i,

    input logic             pop_i,
    input logic [WIDTH-1:0] popped_i,

    output count_t count_o
);
  logic following_q, filled_q, second_lap_q;
  logic [WIDTH-1:0] followed_q;
  count_t ahead_q;

  always_ff @(posedge clk_i) begin
    count_o <= count_o + count_t'(push_i) - count_t'(pop_i);
    if (count_o == CAPACITY) filled_q <= 1'b1;
    if (following_q) begin
      following_q <= !pop_i || ahead_q != 0;
      ahead_q <= ahead_q + count_t'(push_i && at_head_i) - count_t'(pop_i);
    end else begin
      following_q <= push_i && pick_i;
      followed_q <= pushed_i;
      second_lap_q <= filled_q;
      ahead_q <= at_head_i ? '0 : count_o - count_t'(pop_i);
    end
    if (rst_i) {count_o, following_q, filled_q, second_lap_q} <= '0;
  end

  always_comb begin
    if (!rst_i) begin
      in_order : assert (!pop_i || !following_q || ahead_q != 0 || popped_i == followed_q);
      count_in_range : assert (count_o <= CAPACITY && (count_o != 0 || !pop_i));
      full : cover (count_o == CAPACITY);
      push_beside_pop : cover (push_i && pop_i);
      empty_again : cover (filled_q && count_o == 0);
      wrapped : cover (second_lap_q && following_q && ahead_q == 0 && pop_i);
    end
  end
endmodule
