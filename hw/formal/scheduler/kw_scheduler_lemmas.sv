// What makes the promises inductive. These look inside the scheduler, which is `dut` in the module
// above. They are assertions, proved with the promises and never assumed.
module kw_scheduler_lemmas
  import kw_abi_pkg::*;
  import kw_pkg::*;
  import kw_scheduler_pkg::*;
  import kw_ghost_pkg::*;
(
    input logic                         rst_i,
    input ghost_t    [        TAGS-1:0] ghosts,
    input tags_t     [        TAGS-1:0] earlier_q,
    input tags_t     [     WORKERS-1:0] outstanding,
    input settings_t [DISPATCH_SLACK:0] settings_q
);
  if ($countones(TAGS) != 1 || $countones(PARTITIONS) != 1 || PARTITIONS > TAGS) begin : g_check
    $error("as on the card, TAGS and PARTITIONS must be powers of two, and TAGS no fewer");
  end

  operation_t [STAGES-1:0] stages;
  lease_t [PARTITIONS-1:0] rows;

  always_comb begin
    stages[CHECK] = '0;
    stages[CHECK].answer = dut.u_doorbells.accepted && !dut.u_doorbells.submit;
    stages[CHECK].request = dut.u_doorbells.grant.request;
    stages[CHECK].returns = '{
        worker: dut.u_doorbells.grant.worker,
        credit: !dut.u_doorbells.status.held,
        lease: dut.u_doorbells.done || dut.u_doorbells.resubmit,
        tag: dut.u_doorbells.done
    };
    // A candidate that starts now still counts as in its queue.
    stages[START] = '{answer: dut.answer, request: dut.answered, returns: dut.returns, default: '0};
    stages[READ] = dut.u_lease_table.read_q;
    stages[LOAD] = dut.u_lease_table.load_q;
    stages[DECIDE] = dut.u_lease_table.decide_q;
    stages[COMMIT] = dut.finished;

    for (int p = 0; p < PARTITIONS; p++) begin
      rows[p] = dut.u_lease_table.u_leases.memory_q[p];
      if (dut.u_lease_table.sweeping && p >= dut.u_lease_table.sweep_partition) rows[p] = '0;
    end
  end

  kw_tag_lemmas tags (.*);
  kw_lease_lemmas leases (.*);
  kw_list_lemmas lists (.*);
  kw_credit_lemmas credits (.*);
endmodule
