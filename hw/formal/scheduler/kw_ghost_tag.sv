// The life of one tag, by the ABI's table of doorbells. It sees only the scheduler's ports.
module kw_ghost_tag
  import kw_abi_pkg::*;
  import kw_pkg::*;
  import kw_ghost_pkg::*;
#(
    parameter int unsigned TAG = 0
) (
    input logic        clk_i,
    input logic        rst_i,
    input set_policy_t policy_i,

    // Each of these three is about this tag.
    input logic    arrives_i,
    input claim_t  arrival_claim_i,
    input logic    dispatched_i,
    input worker_t worker_i,
    input logic    freed_i,

    input logic          doorbell_valid_i,
    input tag_doorbell_t doorbell_i,

    output ghost_t ghost_o
);
  localparam logic WIRE = TAG < WIRE_TAGS;

  logic rung, named, outstanding, submittable, fits;
  claim_t claim;

  assign rung = doorbell_valid_i && 32'(doorbell_i.tag) == TAG;
  assign named = rung && doorbell_i.generation == ghost_o.generation;
  assign outstanding = named && ghost_o.phase == OUTSTANDING;
  assign submittable = rung && !WIRE && ghost_o.phase == FREE;
  assign fits = 32'(doorbell_i.class_id) < CLASSES && 32'(doorbell_i.partition) < PARTITIONS
      && 32'(doorbell_i.access) < ACCESS_COUNT;
  assign claim = '{
          class_id: class_t'(doorbell_i.class_id),
          partition: partition_t'(doorbell_i.partition),
          access: doorbell_i.access,
          suspendable: doorbell_i.suspendable
      };

  function automatic access_e by_policy(access_e access);
    return policy_i.no_leases ? ACCESS_NONE : policy_i.by_flow ? ACCESS_WRITE : access;
  endfunction

  always_ff @(posedge clk_i) begin
    case (doorbell_i.op)
      TAG_OP_SUBMIT, TAG_OP_RESUBMIT: begin
        if (fits && (doorbell_i.op == TAG_OP_RESUBMIT ? outstanding : submittable)) begin
          ghost_o.phase   <= RUNG;
          ghost_o.claim   <= claim;
          ghost_o.resumed <= 1'b0;
        end
      end
      TAG_OP_DONE: begin
        if (outstanding || (named && ghost_o.phase == HELD)) ghost_o.phase <= WIRE ? DONE : FREE;
      end
      TAG_OP_SUSPEND: begin
        if (outstanding && ghost_o.claim.suspendable) begin
          ghost_o.phase   <= RUNG;
          ghost_o.resumed <= 1'b1;
        end
      end
      TAG_OP_HOLD: if (outstanding && ghost_o.claim.suspendable) ghost_o.phase <= HELD;
      default: ;
    endcase

    if (ghost_o.phase == RUNG) ghost_o.phase <= JOINING;
    if (ghost_o.phase == JOINING) begin
      ghost_o.phase <= WAITING;
      if (!ghost_o.resumed) ghost_o.claim.access <= by_policy(ghost_o.claim.access);
    end
    if (arrives_i) begin
      ghost_o.phase <= WAITING;
      ghost_o.claim <= arrival_claim_i;
      ghost_o.claim.access <= by_policy(arrival_claim_i.access);
      if (policy_i.at_home) ghost_o.claim.suspendable <= 1'b0;
      ghost_o.fresh   <= 1'b1;
      ghost_o.resumed <= 1'b0;
    end
    if (dispatched_i) begin
      ghost_o.phase <= OUTSTANDING;
      ghost_o.generation <= ghost_o.generation + 1'b1;
      ghost_o.worker <= worker_i;
      ghost_o.fresh <= 1'b0;
    end
    if (freed_i) ghost_o.phase <= FREE;
    if (rst_i) ghost_o <= '0;
  end
endmodule
