// kw_demand's writes keep the rule of a stream, while it goes on counting.
module kw_demand_proof
  import kw_pkg::*;
(
    input logic clk_i, again_i, enable_i, count_i, take_i, number_i, ready_i,
    input partition_t partition_i
);
  logic rst, valid;
  short_write_t write;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_demand u_dut (
      .clk_i, .rst_i(rst), .enable_i, .base_i('0), .ready_o(), .idle_o(), .count_i, .partition_i,
      .take_snapshot_i({take_i, 32'(number_i)}),
      .write_valid_o(valid), .write_ready_i(ready_i), .write_o(write)
  );

  kw_handshake_check #(.WIDTH(13)) u_out (
      .clk_i, .rst_i(rst), .valid_i(valid), .ready_i, .data_i({write.address[11:0], write.data[0]})
  );
endmodule
