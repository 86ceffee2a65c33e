// kw_pcie_skid is a queue of two that adds no gaps.
module kw_pcie_skid_proof (
    input logic clk_i, again_i, pick_i, valid_i, ready_i,
    input logic [1:0] data_i
);
  logic rst, ready, valid;
  logic [1:0] data, count;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_pcie_skid #(.data_t(logic [1:0])) u_dut (
      .clk_i, .rst_i(rst), .ready_o(ready), .push_i(valid_i && ready), .data_i,
      .valid_o(valid), .ready_i, .data_o(data)
  );

  kw_order_check #(.WIDTH(2), .CAPACITY(2)) u_order (
      .clk_i, .rst_i(rst), .pick_i, .push_i(valid_i && ready), .at_head_i(1'b0), .pushed_i(data_i),
      .pop_i(valid && ready_i), .popped_i(data), .count_o(count)
  );

  kw_handshake_check #(.WIDTH(2)) u_out (
      .clk_i, .rst_i(rst), .valid_i(valid), .ready_i, .data_i(data)
  );

  always_comb if (!rst) adds_no_gap : assert (valid == (count != 0) && ready == (count != 2));
endmodule
