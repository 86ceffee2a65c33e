// kw_doorbells' tables, and the answers on their way to the lease table, agree with the ghost.
module kw_tag_lemmas
  import kw_abi_pkg::*;
  import kw_pkg::*;
  import kw_scheduler_pkg::*;
  import kw_ghost_pkg::*;
(
    input logic                    rst_i,
    input ghost_t     [  TAGS-1:0] ghosts,
    input operation_t [STAGES-1:0] stages
);
  logic ghost_ok, tables_ok, requeues_ok, answers_ok, sweep_ok;

  always_comb begin
    {ghost_ok, tables_ok, requeues_ok, answers_ok, sweep_ok} = '1;

    for (int t = 0; t < TAGS; t++) begin
      automatic ghost_t ghost = ghosts[t];
      automatic logic accepted = dut.u_doorbells.accepted && dut.u_doorbells.tag == t;
      automatic logic given_back = 1'b0;
      automatic logic held, submitted;
      automatic generation_t answered;
      automatic worker_t worker;
      automatic request_t granted;

      ghost_ok &= ghost.phase <= DONE && (ghost.phase != DONE || t < WIRE_TAGS);
      if (ghost.fresh) begin
        ghost_ok &= t < WIRE_TAGS && !ghost.resumed && ghost.phase inside {FREE, WAITING};
      end
      if (ghost.resumed || ghost.phase == HELD) ghost_ok &= ghost.claim.suspendable;

      {worker, granted} = dut.u_doorbells.u_grants.memory_q[t];
      {answered, held, submitted} = dut.u_doorbells.u_statuses.memory_q[t];
      if (accepted) {answered, held, submitted} = dut.u_doorbells.status_d;
      if (!dut.u_doorbells.sweeping || t < dut.u_doorbells.sweep_tag) begin
        tables_ok &= granted.ticket.generation == ghost.generation;
        tables_ok &= ghost.generation == generation_t'(answered + (ghost.phase == OUTSTANDING));
        tables_ok &= held == (ghost.phase == HELD);
        if (t >= WIRE_TAGS) tables_ok &= submitted == (ghost.phase != FREE);
        if (ghost.phase inside {OUTSTANDING, HELD}) begin
          tables_ok &= granted.ticket.tag == t && granted.claim == ghost.claim
              && worker == ghost.worker;
        end
      end

      requeues_ok &= (ghost.phase == RUNG) == (accepted
          && dut.u_doorbells.doorbell_q.op inside {TAG_OP_SUBMIT, TAG_OP_SUSPEND, TAG_OP_RESUBMIT});
      if (ghost.phase == RUNG) requeues_ok &= is_request(dut.u_doorbells.pushed, ghost);
      requeues_ok &= (ghost.phase == JOINING) == (dut.requeue && dut.requeued.ticket.tag == t);
      if (ghost.phase == JOINING) requeues_ok &= is_request(dut.requeued, ghost);

      for (int s = 0; s < STAGES; s++) begin
        given_back |= stages[s].answer && stages[s].returns.tag && tag_of(stages[s]) == t;
      end
      if (t < WIRE_TAGS) answers_ok &= given_back == (ghost.phase == DONE);
      if (!dut.ready_o) sweep_ok &= ghost == '0;
    end

    for (int s = 0; s < STAGES; s++) begin
      automatic operation_t operation = stages[s];
      automatic ghost_t ghost = ghosts[tag_of(operation)];
      answers_ok &= $countones({operation.answer, operation.queued, operation.woken}) <= 1;
      if (operation.answer) begin
        answers_ok &= ghost.phase != OUTSTANDING;
        answers_ok &= operation.returns.lease || !operation.returns.tag;
        if (operation.returns.lease) begin
          answers_ok &= ghost.phase != HELD && !(is_pending(ghost) && ghost.resumed);
        end
        if (operation.returns.tag) begin
          answers_ok &= operation.request.ticket.generation == ghost.generation;
        end
        // Only a hold can be ahead of another answer for its tag.
        for (int ahead = s + 1; ahead < STAGES; ahead++) begin
          if (is_valid(stages[ahead]) && tag_of(stages[ahead]) == tag_of(operation)) begin
            answers_ok &= stages[ahead].answer && !stages[ahead].returns.lease
                && !operation.returns.credit;
          end
        end
      end
      if (!dut.ready_o) sweep_ok &= !is_valid(operation);
    end

    if (dut.u_lease_table.sweeping) begin
      sweep_ok &= dut.u_doorbells.sweeping
          && dut.u_doorbells.sweep_tag == dut.u_lease_table.sweep_partition;
    end
    if (!dut.ready_o) sweep_ok &= !dut.u_doorbells.valid_q;

    if (!rst_i) begin
      ghost_is_well_formed : assert (ghost_ok);
      tables_match : assert (tables_ok);
      requeues_match : assert (requeues_ok);
      answers_match : assert (answers_ok);
      sweep_is_quiet : assert (sweep_ok);
    end
  end
endmodule
