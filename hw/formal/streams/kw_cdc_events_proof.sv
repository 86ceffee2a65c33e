// kw_cdc_events repeats each event once, between clocks of any ratio.
module kw_cdc_events_proof (
    input logic step_i, from_clk_i, to_clk_i, event_i, ready_i
);
  localparam int unsigned WIDTH = 2;

  logic [WIDTH:0] given_q = '0, repeated_q = '0;
  logic [WIDTH:0] waiting;
  logic repeats, overdue;

  assign waiting = given_q - repeated_q;

  kw_cdc_events #(.WIDTH(WIDTH)) u_dut (
      .from_clk_i, .event_i, .to_clk_i, .ready_i, .event_o(repeats)
  );

  kw_rounds #(.MOST(10)) u_rounds (
      .step_i, .edges_i({from_clk_i, to_clk_i}),
      .restart_i(waiting == 0 || to_clk_i && repeats), .over_o(overdue)
  );

  always_ff @(posedge from_clk_i) if (event_i) given_q <= given_q + 1'b1;
  always_ff @(posedge to_clk_i) if (repeats) repeated_q <= repeated_q + 1'b1;

  always_comb begin
    assume (!event_i || waiting < 2 ** WIDTH - 1);
    none_invented : assert (!repeats || ready_i && waiting != 0);
    none_lost : assert (!overdue || repeats == ready_i);
    full : cover (waiting == 2 ** WIDTH - 1 && overdue);
    wrapped : cover (repeated_q[WIDTH] && waiting == 0);
  end
endmodule
