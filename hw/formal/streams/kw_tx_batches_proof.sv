// For any doorbells, kw_tx_batcher gives a batch only when the reader may take one, and never
// overflows kw_tx_retire's queue.
module kw_tx_batches_proof
  import kw_pkg::*;
  import kw_tx_pkg::*;
(
    input logic clk_i, again_i, enable_i, doorbell_i, index_i,
    input logic reader_room_i, arrived_i, cell_room_i,
    input ring_t ring_i
);
  logic rst, valid, retire_room, allowed_q;
  batch_t batch;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_tx_batcher u_batcher (
      .clk_i, .rst_i(rst), .enable_i, .doorbell_valid_i(doorbell_i), .doorbell_ring_i(ring_i),
      .doorbell_index_i(16'(index_i)), .room_i(reader_room_i && retire_room),
      .batch_valid_o(valid), .batch_o(batch), .batch_cursor_o(), .ready_o(), .idle_o()
  );

  kw_tx_retire u_retire (
      .clk_i, .rst_i(rst), .room_o(retire_room), .batch_valid_i(valid), .batch_i(batch),
      .arrived_i, .failed_i(1'b0), .pop_o(), .cell_room_i, .cell_valid_o(), .cell_failed_o(),
      .cell_ends_batch_o(), .progress_valid_o(), .progress_ring_o(), .progress_consumed_o(),
      .idle_o()
  );

  always_ff @(posedge clk_i) allowed_q <= reader_room_i && !valid;

  always_comb begin
    assume (ring_i < RINGS);
    if (!rst) begin
      waits_for_the_reader : assert (!valid || allowed_q);
      full : cover (!retire_room);
    end
  end
endmodule
