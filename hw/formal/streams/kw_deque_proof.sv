// kw_deque, with pushes at both ends. An entry pushed at the head goes before all that are left.
module kw_deque_proof #(
    parameter int unsigned CAPACITY = 4
) (
    input logic clk_i, again_i, pick_i, push_i, at_head_i, pop_i,
    input logic [1:0] data_i
);
  logic rst, valid;
  logic [1:0] head;
  logic [$clog2(CAPACITY+2)-1:0] count;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_deque #(.data_t(logic [1:0]), .CAPACITY(CAPACITY)) u_dut (
      .clk_i, .rst_i(rst), .push_i, .at_head_i, .data_i, .valid_o(valid), .pop_i, .data_o(head)
  );

  kw_order_check #(.WIDTH(2), .CAPACITY(CAPACITY)) u_order (
      .clk_i, .rst_i(rst), .pick_i, .push_i, .at_head_i, .pushed_i(data_i),
      .pop_i, .popped_i(head), .count_o(count)
  );

  always_comb begin
    if (!rst) begin
      assume (!pop_i || valid);
      assume (!push_i || pop_i || count != CAPACITY);
      valid_is_right : assert (valid == (count != 0));
      head_replaced_when_full : cover (count == CAPACITY && push_i && at_head_i);
    end
  end
endmodule
