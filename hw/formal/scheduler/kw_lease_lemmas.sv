// Each row of the lease table counts the ghost's holders, and the releases yet to be written.
module kw_lease_lemmas
  import kw_abi_pkg::*;
  import kw_pkg::*;
  import kw_scheduler_pkg::*;
  import kw_ghost_pkg::*;
(
    input logic                        rst_i,
    input ghost_t     [      TAGS-1:0] ghosts,
    input operation_t [    STAGES-1:0] stages,
    input lease_t     [PARTITIONS-1:0] rows
);
  logic counts_ok, owners_ok;

  always_comb begin
    {counts_ok, owners_ok} = '1;
    for (int p = 0; p < PARTITIONS; p++) begin
      automatic lease_t row = rows[p];
      automatic tags_t holders = '0, writers = '0;

      for (int t = 0; t < TAGS; t++) begin
        if (holds_lease(ghosts[t]) && ghosts[t].claim.partition == p) begin
          holders[t] = 1'b1;
          writers[t] = ghosts[t].claim.access == ACCESS_WRITE;
          owners_ok &= ghosts[t].claim.suspendable
              ? row.may_suspend : row.granted_to[ghosts[t].worker];
        end
        for (int s = 0; s < STAGES; s++) begin
          automatic claim_t claim = stages[s].request.claim;
          if (stages[s].answer && stages[s].returns.lease && tag_of(stages[s]) == t
              && claim.partition == p) begin
            holders[t] |= claim.access != ACCESS_NONE;
            writers[t] |= claim.access == ACCESS_WRITE;
          end
        end
      end

      counts_ok &= row.holders == count(holders) && row.writers == count(writers);
      owners_ok &= (row.holders == 0) == (row.granted_to == 0);
      if (row.writers != 0) owners_ok &= $countones(row.granted_to) == 1;
      if (row.parked) owners_ok &= row.holders != 0 || row.woken;
    end

    if (!rst_i) begin
      counts_match : assert (counts_ok);
      owners_match : assert (owners_ok);
    end
  end
endmodule
