// The MAC adaptor's AXI-Lite master keeps the rule of a stream on its three request channels.
module kw_mac_axil_proof (
    input logic clk_i, again_i, write_i, read_i, bvalid_i, rvalid_i,
    input logic [2:0] ready_i,
    input logic [15:0] address_i,
    input logic [31:0] data_i
);
  logic rst;
  logic [2:0] valid;
  logic [31:0] address, data;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_mac_axil u_dut (
      .clk_i, .rst_i(rst), .write_i, .read_i, .address_i, .data_i,
      .written_o(), .read_o(), .stuck_o(),
      .awvalid_o(valid[0]), .awready_i(ready_i[0]), .wvalid_o(valid[1]), .wready_i(ready_i[1]),
      .arvalid_o(valid[2]), .arready_i(ready_i[2]),
      .bvalid_i, .bready_o(), .rvalid_i, .rready_o(), .address_o(address), .data_o(data)
  );

  for (genvar channel = 0; channel < 3; channel++) begin : g_channel
    kw_handshake_check #(.WIDTH(32)) u_out (
        .clk_i, .rst_i(rst), .valid_i(valid[channel]), .ready_i(ready_i[channel]),
        .data_i(channel == 1 ? data : address)
    );
  end

  // An answer comes only after its request was taken.
  always_comb assume (!(bvalid_i && valid[1:0] != 0) && !(rvalid_i && valid[2]));
endmodule
