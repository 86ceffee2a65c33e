// Each waiting tag is in exactly one place: a class queue, the pipeline or a parked list. Those
// places keep the order of arrival, and each woken partition has exactly one wake-up on its way.
module kw_list_lemmas
  import kw_abi_pkg::*;
  import kw_pkg::*;
  import kw_scheduler_pkg::*;
  import kw_ghost_pkg::*;
(
    input logic                        rst_i,
    input ghost_t     [      TAGS-1:0] ghosts,
    input tags_t      [      TAGS-1:0] earlier_q,
    input operation_t [    STAGES-1:0] stages,
    input lease_t     [PARTITIONS-1:0] rows
);
  request_t [CLASSES-1:0][TAGS-1:0] queued;
  tag_count_t [CLASSES-1:0] lengths;
  logic [CLASSES:0] deques_ok;

  for (genvar c = 0; c < CLASSES; c++) begin : g_class
    tag_t head;
    assign head = dut.u_class_queues.g_class[c].u_queue.head_q;
    assign lengths[c] = dut.u_class_queues.g_class[c].u_queue.count_q;
    for (genvar i = 0; i < TAGS; i++) begin : g_entry
      assign queued[c][i] =
          dut.u_class_queues.g_class[c].u_queue.u_entries.memory_q[tag_t'(head+i)];
    end
    assign deques_ok[c] = lengths[c] <= TAGS
        && dut.u_class_queues.g_class[c].u_queue.tail_q == tag_t'(head + lengths[c])
        && dut.u_class_queues.waiting[c] == (lengths[c] != 0)
        && (lengths[c] == 0 || dut.u_class_queues.heads[c] == queued[c][0]);
  end

  assign deques_ok[CLASSES] = dut.u_woken.count_q <= PARTITIONS
      && dut.u_woken.tail_q == partition_t'(dut.u_woken.head_q + dut.u_woken.count_q)
      && dut.woken_valid == (dut.u_woken.count_q != 0)
      && (!dut.woken_valid || dut.woken == dut.u_woken.u_entries.memory_q[dut.u_woken.head_q]);

  // `seen` grows from the front of the line to its back.
  tags_t seen;
  tags_t [TAGS-1:0] follows;  // bit b of row a: tag a may not be behind tag b
  tag_t [PARTITIONS-1:0] heads;
  logic [PARTITIONS-1:0] wakes;
  logic once_ok, requests_ok, order_ok, lists_ok, wakes_ok;

  task automatic visit(tag_t tag);
    once_ok &= !seen[tag];
    order_ok &= (seen & follows[tag]) == 0;
    seen[tag] = 1'b1;
  endtask

  task automatic visit_wake(partition_t partition, tag_t head);
    wakes_ok &= !wakes[partition] && head == heads[partition];
    wakes[partition] = 1'b1;
  endtask

  always_comb begin
    {once_ok, requests_ok, order_ok, lists_ok, wakes_ok} = '1;
    {seen, wakes} = '0;
    for (int a = 0; a < TAGS; a++) begin
      for (int b = 0; b < TAGS; b++) begin
        follows[a][b] = earlier_q[a][b] && awaits_lease(ghosts[a]) && awaits_lease(ghosts[b])
            && ghosts[a].claim.class_id == ghosts[b].claim.class_id
            && ghosts[a].claim.partition == ghosts[b].claim.partition;
      end
    end

    for (int p = 0; p < PARTITIONS; p++) begin
      automatic parked_list_t list = dut.u_lease_table.u_parked_lists.u_lists.memory_q[p];
      automatic tag_t tag;
      if ((dut.u_lease_table.u_parked_lists.joins_q || dut.u_lease_table.u_parked_lists.leaves_q)
          && dut.u_lease_table.u_parked_lists.partition_q == p) begin
        list = dut.u_lease_table.list;
      end
      heads[p] = list.head;
      tag = list.head;
      lists_ok &= rows[p].parked ? list.length != 0 && list.length <= TAGS : !rows[p].woken;
      for (int i = 0; i < TAGS; i++) begin
        if (rows[p].parked && i < list.length) begin
          visit(tag);
          lists_ok &= awaits_lease(ghosts[tag]) && ghosts[tag].claim.partition == p;
          if (i + 1 == list.length) lists_ok &= tag == rows[p].tail;
        end
        tag = dut.u_lease_table.u_parked_lists.u_successors.memory_q[tag];
      end
    end
    for (int t = 0; t < TAGS; t++) begin
      automatic request_t request = dut.u_lease_table.u_parked_requests.memory_q[t];
      if (seen[t]) requests_ok &= request.ticket.tag == t && is_request(request, ghosts[t]);
      if (stages[LOAD].woken && tag_of(stages[LOAD]) == t) begin
        requests_ok &= dut.u_lease_table.parked_request.ticket.tag == t
            && is_request(dut.u_lease_table.parked_request, ghosts[t]);
      end
    end

    for (int s = STAGES - 1; s >= READ; s--) begin
      if (stages[s].queued) visit(tag_of(stages[s]));
      if (stages[s].woken) visit_wake(stages[s].request.claim.partition, tag_of(stages[s]));
      if (stages[s].queued || (stages[s].woken && s >= DECIDE)) begin
        requests_ok &= is_request(stages[s].request, ghosts[tag_of(stages[s])]);
      end
    end

    for (int c = 0; c < CLASSES; c++) begin
      for (int i = 0; i < TAGS; i++) begin
        automatic request_t request = queued[c][i];
        if (i < lengths[c]) begin
          visit(request.ticket.tag);
          requests_ok &= is_request(request, ghosts[request.ticket.tag])
              && request.claim.class_id == c;
        end
      end
    end
    for (int t = 0; t < TAGS; t++) once_ok &= seen[t] == (ghosts[t].phase == WAITING);

    if (dut.wake) visit_wake(dut.waking.partition, dut.waking.head);
    for (int i = 0; i < PARTITIONS; i++) begin
      automatic partition_t partition;
      automatic tag_t head;
      {partition, head} = dut.u_woken.u_entries.memory_q[partition_t'(dut.u_woken.head_q+i)];
      if (i < dut.u_woken.count_q) visit_wake(partition, head);
    end
    for (int p = 0; p < PARTITIONS; p++) wakes_ok &= wakes[p] == rows[p].woken;

    if (!rst_i) begin
      deques_are_well_formed : assert (&deques_ok);
      each_tag_is_in_one_place : assert (once_ok);
      requests_match : assert (requests_ok);
      places_keep_the_order : assert (order_ok);
      lists_are_linked : assert (lists_ok);
      woken_has_one_wake_up : assert (wakes_ok);
    end
  end
endmodule
