// kw_pcie_msix passes each write on once and unchanged, whatever interrupts it puts between them,
// and sends only after room.
module kw_pcie_msix_proof
  import kw_pkg::*;
  import kw_pcie_pkg::*;
(
    input logic clk_i, again_i, enable_i, hold_i, bar_write_i, bar_data_i,
    input logic valid_i, is_interrupt_i, vector_i, mark_i, room_i,
    input bar_offset_t bar_offset_i
);
  logic rst, ready, valid, room_q, took_q, mark_q;
  write_t write;

  kw_any_reset u_reset (.clk_i, .again_i, .rst_o(rst));

  kw_pcie_msix u_dut (
      .clk_i, .rst_i(rst), .enable_i, .hold_i, .bar_write_i, .bar_wide_i(1'b0),
      .bar_write_offset_i(bar_offset_i), .bar_data_i(64'(bar_data_i)), .bar_read_i(1'b0),
      .bar_read_offset_i('0), .bar_read_valid_o(), .bar_read_data_o(), .valid_i, .ready_o(ready),
      .write_i('{
          is_interrupt: is_interrupt_i, address: 64'(vector_i), data: beat_t'(mark_i), default: '0
      }),
      .room_i, .valid_o(valid), .write_o(write)
  );

  always_ff @(posedge clk_i) begin
    {room_q, mark_q} <= {room_i, mark_i};
    took_q <= valid_i && ready && !is_interrupt_i && !rst;
  end

  always_comb begin
    if (!rst) begin
      waits_for_room : assert (!valid || room_q);
      each_write_once : assert ((valid && !write.is_interrupt) == took_q);
      unchanged : assert (!took_q || write.data[0] == mark_q);
      stalled_by_a_pending_interrupt : cover (valid_i && room_i && !ready);
    end
  end
endmodule
