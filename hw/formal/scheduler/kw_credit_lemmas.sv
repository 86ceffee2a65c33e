// kw_credits' counts, masks and settings agree with the ghost, and each candidate has a credit.
module kw_credit_lemmas
  import kw_abi_pkg::*;
  import kw_pkg::*;
  import kw_scheduler_pkg::*;
  import kw_ghost_pkg::*;
(
    input logic                          rst_i,
    input tags_t      [     WORKERS-1:0] outstanding,
    input settings_t  [DISPATCH_SLACK:0] settings_q,
    input operation_t [      STAGES-1:0] stages
);
  settings_t applied;
  workers_t credit, idle;
  logic [2:0] candidates, undecided;
  logic changed, stale, counts_ok, masks_ok, settings_ok;

  assign applied = '{
          depth: dut.u_lease_table.u_credits.depth_q,
          active: dut.u_lease_table.u_credits.active_q,
          at_home: dut.u_lease_table.at_home
      };
  assign changed = dut.u_lease_table.u_credits.changed_q;
  assign stale = dut.u_lease_table.u_credits.stale_q;
  assign credit = dut.u_lease_table.credit;
  assign idle = dut.u_lease_table.idle;

  always_comb begin
    {counts_ok, masks_ok} = '1;
    settings_ok = settings_q[0].depth == dut.u_lease_table.u_credits.new_depth_q
        && settings_q[0].active == dut.u_lease_table.u_credits.new_active_q
        && (changed || applied == settings_q[0]);

    undecided = '0;
    for (int s = READ; s <= DECIDE; s++) undecided += 3'(is_candidate(stages[s]));
    candidates = undecided + 3'(is_candidate(stages[COMMIT]))
        + 3'(dut.u_lease_table.candidate_leaves_q);
    for (int s = READ; s <= COMMIT; s++) begin
      if (is_candidate(stages[s])) settings_ok &= applied == settings_q[s-READ+1];
    end

    for (int w = 0; w < WORKERS; w++) begin
      automatic tags_t charged = outstanding[w];
      automatic tag_count_t counted = dut.u_lease_table.u_credits.outstanding_q[w];
      if (dut.dispatch_valid_o && dut.dispatch_worker_o == w) begin
        charged[tag_of(stages[COMMIT])] = 1'b1;
      end
      for (int s = 0; s <= DECIDE; s++) begin
        if (stages[s].answer && stages[s].returns.credit && stages[s].returns.worker == w) begin
          charged[tag_of(stages[s])] = 1'b1;
        end
      end
      counts_ok &= counted == count(charged);
      if (!stale && (!changed || candidates != 0)) begin
        masks_ok &= credit[w] == has_credit(applied, worker_t'(w), counted);
      end
    end
    masks_ok &= ((dut.u_lease_table.light | idle | dut.u_lease_table.awake_idle) & ~credit) == 0;

    if (!rst_i) begin
      counts_match : assert (counts_ok);
      masks_match : assert (masks_ok);
      settings_match : assert (settings_ok);
      candidates_are_counted :
      assert (dut.u_lease_table.candidates_q == candidates && !(stale && candidates != 0));
      candidates_have_credit : assert (undecided <= $countones(credit));
      // Or the inspector could hold the candidates back while the scheduler looks idle.
      inspector_insists_only_when_busy :
      assert ((dut.u_inspector.waited_q == 0 || dut.u_inspector.wanted_q)
          && 32'(dut.inspection_o.busy)
          == $countones({dut.u_inspector.wanted_q, dut.u_inspector.stage_q}));
    end
  end
endmodule
