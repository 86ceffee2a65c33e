// Packets stay whole: no beat with another `id_i` comes between a packet's first and its last.
// In a GAPLESS stream no idle cycle does either.
module kw_packet_check #(
    parameter int unsigned WIDTH = 1,
    parameter bit GAPLESS = 1'b0
) (
    input  logic             clk_i,
    input  logic             rst_i,
    input  logic             valid_i,
    input  logic             ready_i,
    input  logic             last_i,
    input  logic [WIDTH-1:0] id_i,
    output logic             inside_o
);
  logic inside_q = 1'b0;
  logic [WIDTH-1:0] id_q;

  assign inside_o = inside_q;

  always_ff @(posedge clk_i) begin
    if (valid_i && ready_i) {inside_q, id_q} <= {!last_i, id_i};
    if (rst_i) inside_q <= 1'b0;
  end

  always_comb begin
    if (inside_q) begin
      stays_whole : assert (valid_i ? id_i == id_q : !GAPLESS);
      long_packet_ends : cover (valid_i && ready_i && last_i);
    end
  end
endmodule
