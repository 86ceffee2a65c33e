// kw_pcie_splitter's pieces make up each read, in order, at any one read request size.
module kw_pcie_splitter_proof
  import kw_pcie_pkg::*;
(
    input logic clk_i, again_i, valid_i, ready_i,
    input logic [2:0] place_i,
    input read_cells_t cells_i
);
  logic rst, ready, valid;
  logic [2:0] size_q, place_q;
  read_cells_t owed_q, left;
  dma_read_t piece;

  assign left = valid && ready_i ? owed_q - piece.cells : owed_q;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_pcie_splitter u_dut (
      .clk_i, .rst_i(rst), .max_read_request_i(size_q), .valid_i, .ready_o(ready),
      .read_i('{address: 64'({place_i, 6'b0}), cells: cells_i, cookie: read_cookie_t'(place_i)}),
      .valid_o(valid), .pop_i(valid && ready_i), .piece_o(piece)
  );

  kw_handshake_check #(.WIDTH($bits(piece))) u_out (
      .clk_i, .rst_i(rst), .valid_i(valid), .ready_i, .data_i(piece)
  );

  always_ff @(posedge clk_i) begin
    size_q <= size_q;
    owed_q <= left;
    if (valid && ready_i) place_q <= place_q + 3'(piece.cells);
    if (valid_i && ready) {owed_q, place_q} <= {cells_i, place_i};
    if (rst) owed_q <= '0;
  end

  always_comb begin
    assume (cells_i != 0 && 5'(place_i) + 5'(cells_i) <= MOST_READ_CELLS);
    if (!rst) begin
      no_cell_lost : assert (valid == (owed_q != 0) && ready == (left == 0));
      piece_fits : assert (!valid || piece.cells <= owed_q && piece.cells <= 2 << size_q);
      piece_is_next :
      assert (!valid || piece.address[8:6] == place_q && piece.cookie[2:0] == place_q);
      cut : cover (valid && piece.cells != owed_q);
    end
  end
endmodule
