// Counts rounds, in each of which both of two clocks have had an edge. Time between clocks of any
// ratio can only be bounded in these.
module kw_rounds #(
    parameter int unsigned MOST = 1
) (
    input  logic       step_i,  // a third clock, with an edge at every step
    input  logic [1:0] edges_i,
    input  logic       restart_i,
    output logic       over_o
);
  logic [1:0] seen_q = '0;
  logic [$clog2(MOST+1)-1:0] rounds_q = '0;

  assign over_o = rounds_q == MOST;

  always_comb assume (step_i);

  always_ff @(posedge step_i) begin
    seen_q <= seen_q | edges_i;
    if ((seen_q | edges_i) == '1 && !over_o) {rounds_q, seen_q} <= {rounds_q + 1'b1, 2'b0};
    if (restart_i) {rounds_q, seen_q} <= '0;
  end
endmodule
