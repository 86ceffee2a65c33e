// The scheduler's promises, stated on its ports alone. Every input is free in every cycle, but for
// the three assumptions. The lemmas at the end look inside; they are proved too, never assumed.
module kw_scheduler_proof
  import kw_abi_pkg::*;
  import kw_pkg::*;
  import kw_ghost_pkg::*;
(
    input logic          clk_i,
    input time_t         now_i,
    input logic          enable_i,
    input set_depth_t    set_depth_i,
    input set_worker_t   set_worker_i,
    input set_home_t     set_home_i,
    input set_class_t    set_class_i,
    input set_policy_t   set_policy_i,
    input tag_count_t    partition_limit_i,
    input tag_count_t    parked_limit_i,
    input workers_t      asleep_i,
    input inspect_t      inspect_i,
    input logic          arrival_valid_i,
    input arrival_t      arrival_i,
    input logic          doorbell_valid_i,
    input tag_doorbell_t doorbell_i,
    input logic          dispatch_room_i
);
  // One cycle of reset, from any state at all. That stands for every later restart too.
  logic rst_i = 1'b1;
  always_ff @(posedge clk_i) rst_i <= 1'b0;

  logic ready, idle, arrival_ready, dispatch, freed;
  worker_t worker;
  ring_entry_t entry;
  ticket_t freed_ticket;
  events_t events;

  kw_scheduler dut (
      .*,
      .ready_o           (ready),
      .idle_o            (idle),
      .inspection_o      (),
      .arrival_ready_o   (arrival_ready),
      .dispatch_valid_o  (dispatch),
      .dispatch_worker_o (worker),
      .dispatch_entry_o  (entry),
      .freed_valid_o     (freed),
      .freed_ticket_o    (freed_ticket),
      .freed_account_o   (),
      .demand_valid_o    (),
      .demand_partition_o(),
      .count_up_o        (events),
      .count_down_o      ()
  );

  // ---- The ghost ----

  ghost_t [TAGS-1:0] ghosts;
  // Bit b of row a: tag a joined its class queue before tag b did.
  tags_t [TAGS-1:0] earlier_q;
  // The host's settings, by age. A dispatch obeys those of the cycle when it left its queue.
  settings_t [DISPATCH_SLACK:0] settings_q;
  // Whether it was enabled and had room, by age.
  logic [DISPATCH_SLACK:1] allowed_q;
  tags_t arrives;

  for (genvar t = 0; t < TAGS; t++) begin : g_tag
    assign arrives[t] = arrival_valid_i && arrival_ready && arrival_i.ticket.tag == t;

    kw_ghost_tag #(
        .TAG(t)
    ) u_ghost (
        .clk_i,
        .rst_i,
        .policy_i       (set_policy_i),
        .arrives_i      (arrives[t]),
        .arrival_claim_i(arrival_i.claim),
        .dispatched_i   (dispatch && entry.tag == t),
        .worker_i       (worker),
        .freed_i        (freed && freed_ticket.tag == t),
        .doorbell_valid_i(doorbell_valid_i && ready),
        .doorbell_i,
        .ghost_o        (ghosts[t])
    );
  end

  always_ff @(posedge clk_i) begin
    for (int t = 0; t < TAGS; t++) begin
      if (arrives[t] || ghosts[t].phase == JOINING) begin
        for (int other = 0; other < TAGS; other++) earlier_q[other][t] <= 1'b1;
        earlier_q[t] <= '0;
      end
    end

    settings_q[DISPATCH_SLACK:1] <= settings_q[DISPATCH_SLACK-1:0];
    if (set_depth_i.write || rst_i) settings_q[0].depth <= set_depth_i.value;
    if (set_worker_i.write) settings_q[0].active[set_worker_i.worker] <= set_worker_i.active;
    if (rst_i) settings_q[0].active <= '0;
    settings_q[0].at_home <= set_policy_i.at_home;
    allowed_q <= {allowed_q[DISPATCH_SLACK-1:1], enable_i && dispatch_room_i};
  end

  ghost_t arriving, dispatched, returned;
  tags_t [WORKERS-1:0] outstanding;
  tags_t free, holding, blocked, overtaken;
  workers_t credit;
  logic overlap, at_rest, stranded, forgotten, readers_share, writer_follows;

  assign arriving = ghosts[arrival_i.ticket.tag];
  assign dispatched = ghosts[tag_t'(entry.tag)];
  assign returned = ghosts[freed_ticket.tag];
  // Nothing more will happen until an input changes, though a worker could take a request.
  assign at_rest = idle && enable_i && dispatch_room_i && |credit;

  always_comb begin
    {overlap, stranded, forgotten, readers_share, writer_follows, blocked} = '0;
    for (int t = 0; t < TAGS; t++) begin
      automatic ghost_t a = ghosts[t];
      free[t] = a.phase == FREE;
      holding[t] = holds_lease(a);
      overtaken[t] = awaits_lease(a) && earlier_q[t][tag_t'(entry.tag)] && entry.tag != t
          && a.claim.class_id == dispatched.claim.class_id && conflict(a.claim, dispatched.claim);
      for (int w = 0; w < WORKERS; w++) outstanding[w][t] = a.phase == OUTSTANDING && a.worker == w;

      for (int other = 0; other < TAGS; other++) begin
        automatic ghost_t b = ghosts[other];
        // A worker runs its ring in order, so requests on it that cannot suspend never overlap.
        automatic logic in_turn = a.worker == b.worker && !a.claim.suspendable
            && !b.claim.suspendable && a.phase == OUTSTANDING && b.phase == OUTSTANDING;
        if (other != t && holds_lease(b) && a.claim.partition == b.claim.partition) begin
          blocked[t] = awaits_lease(a);
          overlap |= holding[t] && conflict(a.claim, b.claim) && !in_turn;
          writer_follows |= holding[t] && conflict(a.claim, b.claim);
          readers_share |= holding[t] && a.worker != b.worker;
        end
      end
      stranded |= awaits_lease(a) && !blocked[t];
      forgotten |= a.phase == DONE || (is_pending(a) && !blocked[t]);
    end
    for (int w = 0; w < WORKERS; w++) begin
      credit[w] = has_credit(settings_q[0], worker_t'(w), count(outstanding[w]));
    end
  end

  always_comb begin
    if (!rst_i) begin
      // ---- Assumptions ----

      arrivals_wait_for_ready : assume (ready || !arrival_valid_i);
      policy_changes_by_a_write :
      assume (set_policy_i.write || set_policy_i.at_home == settings_q[0].at_home);
      // kw_wire_tags_proof proves this of the free list.
      arrival_has_a_free_ticket :
      assume (!arrival_valid_i || (32'(arrival_i.ticket.tag) < WIRE_TAGS && arriving.phase == FREE
          && arrival_i.ticket.generation == arriving.generation));

      // ---- Promises ----

      write_overlaps_no_holder : assert (!overlap);
      credit_is_not_exceeded :
      assert (!dispatch
          || has_credit(settings_q[DISPATCH_SLACK], worker, count(outstanding[worker])));
      // kw_rings_proof assumes this. Without it, the rings' queue could overflow and lose a tag.
      dispatch_waits_for_room : assert (!dispatch || allowed_q[DISPATCH_SLACK]);
      conflicts_keep_their_order : assert (!(dispatch && awaits_lease(dispatched) && |overtaken));
      no_tag_is_issued_twice :
      assert (!dispatch || (32'(entry.tag) < TAGS && dispatched.phase == WAITING));
      entry_is_the_request :
      assert (!dispatch || (entry.generation == generation_t'(dispatched.generation + 1'b1)
          && entry.class_id == 4'(dispatched.claim.class_id)
          && entry.partition == 16'(dispatched.claim.partition)
          && entry.access == dispatched.claim.access
          && entry.suspendable == dispatched.claim.suspendable
          && entry.resumed == dispatched.resumed));
      only_finished_tags_are_freed :
      assert (!freed || (32'(freed_ticket.tag) < WIRE_TAGS
          && freed_ticket.generation == returned.generation
          && (returned.phase == DONE || (awaits_lease(returned) && returned.fresh))));
      no_tag_is_lost : assert (!(at_rest && forgotten));
      waiter_has_a_holder_at_rest : assert (!(at_rest && stranded));

      // ---- Covers ----

      readers_on_two_workers : cover (readers_share);
      write_follows_a_holder : cover (writer_follows);
      writer_waits_at_rest :
      cover (at_rest && blocked[0] && ghosts[0].claim.access == ACCESS_WRITE);
      parked_request_is_woken : cover (dispatch && dut.finished.woken);
      every_credit_is_taken :
      cover (&settings_q[0].active && settings_q[0].depth != 0 && credit == 0);
      every_tag_is_in_use : cover (free == 0);
      request_is_dropped : cover (freed && returned.phase == WAITING);
      wire_tag_is_given_back : cover (freed && returned.phase == DONE);
      resumes_on_another_worker :
      cover (dispatch && entry.resumed && holds_lease(dispatched) && worker != dispatched.worker);
      wire_tag_is_resubmitted :
      cover (dispatch && 32'(entry.tag) < WIRE_TAGS && !dispatched.fresh && !entry.resumed);
      held_host_tag_blocks_another : cover (ghosts[TAGS-1].phase == HELD && |blocked);
      bad_doorbell_is_ignored : cover (events[COUNTER_ID_BAD_TAG_DOORBELLS] && |holding);
    end
  end

  kw_scheduler_lemmas lemmas (.*);
endmodule
