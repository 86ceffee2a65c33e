// What someone who watches the scheduler's ports knows, in the terms of docs/abi.md.
package kw_ghost_pkg;
  import kw_abi_pkg::*;
  import kw_pkg::*;

  typedef enum logic [2:0] {
    FREE,
    RUNG,  // a doorbell takes these two cycles to reach its class queue
    JOINING,
    WAITING,  // queued or parked
    OUTSTANDING,
    HELD,
    DONE  // a wire tag that has yet to be given back
  } phase_e;

  typedef struct packed {
    phase_e phase;
    claim_t claim;
    generation_t generation;  // of its latest dispatch
    worker_t worker;
    logic fresh;
    logic resumed;
  } ghost_t;

  typedef logic [TAGS-1:0] tags_t;

  typedef struct packed {
    logic [5:0] depth;
    workers_t active;
    logic at_home;
  } settings_t;

  function automatic logic is_pending(ghost_t ghost);
    return ghost.phase == RUNG || ghost.phase == JOINING || ghost.phase == WAITING;
  endfunction

  function automatic logic holds_lease(ghost_t ghost);
    return ghost.claim.access != ACCESS_NONE
        && (ghost.phase inside {OUTSTANDING, HELD} || (is_pending(ghost) && ghost.resumed));
  endfunction

  function automatic logic awaits_lease(ghost_t ghost);
    return ghost.claim.access != ACCESS_NONE && ghost.phase == WAITING && !ghost.resumed;
  endfunction

  function automatic logic conflict(claim_t a, claim_t b);
    return a.partition == b.partition && (a.access == ACCESS_WRITE || b.access == ACCESS_WRITE);
  endfunction

  function automatic logic has_credit(settings_t settings, worker_t worker, tag_count_t taken);
    return 32'(worker) < WORKERS && settings.active[worker]
        && (settings.at_home || 8'(taken) < 8'(settings.depth));
  endfunction

  function automatic tag_count_t count(tags_t tags);
    count = '0;
    for (int t = 0; t < TAGS; t++) count += tag_count_t'(tags[t]);
  endfunction

  // ---- For the lemmas ----

  // An operation's way from the doorbell's check to the ports.
  localparam int CHECK = 0, START = 1, READ = 2, LOAD = 3, DECIDE = 4, COMMIT = 5, STAGES = 6;

  function automatic tag_t tag_of(kw_scheduler_pkg::operation_t operation);
    return operation.request.ticket.tag;
  endfunction

  function automatic logic is_request(kw_scheduler_pkg::request_t request, ghost_t ghost);
    return request.ticket.generation == ghost.generation && request.claim == ghost.claim
        && request.fresh == ghost.fresh && request.resumed == ghost.resumed;
  endfunction
endpackage
