// kw_fifo, for any caller that keeps its contract. A push to a full queue needs a pop beside it.
module kw_fifo_proof #(
    parameter int unsigned DEPTH = 4,
    parameter int unsigned SLACK = 1
) (
    input logic clk_i, again_i, pick_i, push_i, pop_i,
    input logic [1:0] data_i
);
  logic rst, room, valid;
  logic [1:0] head;
  logic [$clog2(DEPTH+2)-1:0] count;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_fifo #(.data_t(logic [1:0]), .DEPTH(DEPTH), .SLACK(SLACK)) u_dut (
      .clk_i, .rst_i(rst), .room_o(room), .push_i, .data_i, .valid_o(valid), .pop_i, .data_o(head)
  );

  kw_order_check #(.WIDTH(2), .CAPACITY(DEPTH)) u_order (
      .clk_i, .rst_i(rst), .pick_i, .push_i, .at_head_i(1'b0), .pushed_i(data_i),
      .pop_i, .popped_i(head), .count_o(count)
  );

  kw_handshake_check #(.WIDTH(2)) u_head (
      .clk_i, .rst_i(rst), .valid_i(valid), .ready_i(pop_i), .data_i(head)
  );

  always_comb begin
    if (!rst) begin
      assume (!pop_i || valid);
      assume (!push_i || pop_i || count != DEPTH);
      valid_is_right : assert (valid == (count != 0));
      room_is_right : assert (room == (DEPTH - count > SLACK));
    end
  end
endmodule
