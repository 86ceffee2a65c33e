"""The proofs of the queues and the stream handshakes. docs/verification.md lists them."""

from pathlib import Path
from typing import Any

from kwtools.formal import Bug, Proof
from kwtools.mutants import Mutant

HARDWARE = Path(__file__).resolve().parents[1]
RTL = {file.stem: file for file in sorted((HARDWARE / "rtl").rglob("*.sv"))}
CHECKS = (
    "any_reset",
    "handshake_assumed",
    "handshake_check",
    "order_check",
    "packet_check",
    "rounds",
)
# The RTL's own assertions are proved wherever they occur, and need no bug each time.
RTL_OWN = ("*.no_overflow", "*.no_underflow", "*.within_a_cell", "*.keep_is_packed")


def edit(module: str, pattern: str, replacement: str, name: str = "small") -> Mutant:
    return Mutant(
        name, str(RTL[f"kw_{module}"].relative_to(HARDWARE / "rtl")), pattern, replacement
    )


def bug(module: str, name: str, pattern: str, wrong: str, caught_by: str) -> Bug:
    return Bug(edit(module, pattern, wrong, name), caught_by.split())


def proof(name: str, modules: str, *bugs: Bug, **options: Any) -> Proof:
    """Proves streams/kw_NAME_proof.sv over the RTL's `modules`, packages first."""
    top = f"kw_{name}_proof"
    rtl = [str(RTL[f"kw_{module}"].relative_to(HARDWARE)) for module in f"pkg {modules}".split()]
    checks = [f"formal/streams/kw_{check}.sv" for check in CHECKS]
    sources = [*rtl, *checks, f"formal/streams/{top}.sv"]
    return Proof(f"streams/{name}", top, sources, bugs=bugs, unplanted=RTL_OWN, **options)


TWO_WORKERS = {"WORKERS": 2}
# Nothing below looks at a beat's upper bytes, and they take Yosys most of its time.
NARROW = {"CELL_BYTES": 2}
CROSSING = "cdc_level cdc_word cdc_events cdc_ram"
PARSER = " ".join(
    sorted((name[3:] for name in RTL if "parser" in name), key=lambda name: "pkg" not in name)
)

# A fault in kw_fifo breaks the streams that come straight from one.
FORGETFUL_FIFO = ("fifo", "pops_itself", "if («pop_i») head_q", "valid_o")
SHY_FIFO = ("fifo", "valid_falls", "if («push_i != pop_i») begin", "1'b1")

# fmt: off
QUEUES = [
    proof(
        "fifo", "fifo",
        bug(*FORGETFUL_FIFO, "u_order.in_order u_head.data_holds"),
        bug(*SHY_FIFO, "u_head.valid_holds u_dut.no_overflow"),
        bug("fifo", "valid_sticks", "«count_q != count_t'(1)»", "1'b1",
            "valid_is_right u_order.count_in_range"),
        bug("fifo", "room_is_late", "«DEPTH - SLACK - 1»", "DEPTH - SLACK", "room_is_right"),
    ),
    proof(
        "deque", "ram deque",
        bug("deque", "no_bypass", "push_i : «push_i && drained»", "1'b0", "u_order.in_order"),
        bug("deque", "valid_sticks", "«pop_i && count_q == 1»", "1'b0",
            "valid_is_right u_order.count_in_range"),
        bug("deque", "miscounts", "if («push_i != pop_i»)", "push_i", "u_dut.no_overflow"),
    ),
    proof(
        "write_queue", "fifo write_queue",
        bug(*FORGETFUL_FIFO, "u_order.in_order u_out.data_holds"),
        bug(*SHY_FIFO, "u_out.valid_holds valid_is_right u_order.count_in_range"),
        bug("write_queue", "ignores_room", "(«room && waiting != 0»)", "waiting != 0",
            "u_dut.u_writes.no_overflow"),
        bug("write_queue", "no_rotation", "after_q <= «after_chosen»", "'0",
            "served_in_rotation"),
        bug("write_queue", "splits_frames", "«frame_valid_i && frame_i.more»", "1'b0",
            "frame_stays_together"),
        bug("write_queue", "frame_barges", "«room && waiting == 0»", "room",
            "takes_one_at_a_time short_writes_go_first"),
        geometry={"CELL_BYTES": 16},
    ),
    proof(
        "rings", "fifo sweep rings",
        bug("rings", "slack_short", ".SLACK («DISPATCH_SLACK»)", "DISPATCH_SLACK - 1",
            "u_dut.u_dispatches.no_overflow"),
        bug("rings", "ignores_room", "«raise_q && room»", "raise_q", "u_dut.u_writes.no_overflow"),
        bug("rings", "ignores_ready", "«write_valid_o && write_ready_i»", "write_valid_o",
            "u_out.valid_holds u_out.data_holds"),
        geometry=TWO_WORKERS,
    ),
    proof(
        "demand", "ram sweep demand",
        bug("demand", "ignores_ready", "«write_valid_o && write_ready_i»", "write_valid_o",
            "u_out.valid_holds"),
        bug("demand", "overwrites", "«!taking_q && !write_valid_o»", "!taking_q",
            "u_out.data_holds"),
        geometry={"PARTITIONS": 16}, deep=True,
    ),
    proof(
        "wire_tags", "ram deque sweep wire_tags",
        bug("wire_tags", "offers_twice", "«!valid_o || take_i»", "!valid_o",
            "offers_a_free_ticket"),
        bug("wire_tags", "skips", "«refill && top_valid»", "top_valid", "none_lost"),
        bug("wire_tags", "withdraws", "if («refill») begin", "1'b1",
            "u_out.valid_holds u_out.data_holds"),
        geometry={"WIRE_TAGS": 4, "HOST_TAGS": 4},
    ),
    proof(
        "slow_slots", "slow_slots",
        bug("slow_slots", "never_full", "«!used[$bits(slow_slot_t)]»", "1'b1",
            "offers_the_next_if_free"),
        bug("slow_slots", "off_by_one", "«kept <= used»", "kept < used",
            "releases_only_what_is_held"),
        geometry={"SLOW_SLOTS": 4},
        edits=[edit("pkg", "logic [«15»:0] ring_index_t", "3")],
    ),
    proof(
        "receive",
        f"{PARSER} beat_sum fifo ram deque sweep ingress wire_tags slow_slots admission receive",
        bug("ingress", "slack_short", "PARSER_BEATS = «14»", "8",
            "u_dut.u_ingress.u_parsed.no_overflow"),
        bug("receive", "ignores_arrival_room", "slow_room_i && «arrival_room»", "1'b1",
            "u_dut.u_arrivals.no_overflow"),
        bug("receive", "ignores_write_room", "(«write_room_i» &&", "1'b1", "waits_for_room"),
        bug("receive", "ignores_ready", "«arrival_valid_o && arrival_ready_i»", "arrival_valid_o",
            "u_out.valid_holds u_out.data_holds"),
        geometry={"WIRE_TAGS": 2, "HOST_TAGS": 2, "SLOW_SLOTS": 2, "RULES": 2},
        cuts=["u_dut.beat", "u_dut.tag_valid", "u_dut.slow_slot_valid", "u_dut.class_full"],
        depth=50, deep=True,
    ),
]

TRANSMIT = [
    proof(
        "tx_batches", "tx_pkg fifo ram sweep tx_turns tx_batcher tx_retire",
        bug("tx_batcher", "ignores_room", "ready_o && «room_i»", "1'b1",
            "waits_for_the_reader u_retire.batches.no_overflow"),
        bug("tx_batcher", "starts_when_empty", "(«waiting» && enable_i", "1'b1",
            "u_batcher.turns.queue.no_underflow"),
        bug("tx_turns", "queues_twice", "«!was_queued_q»", "1'b1",
            "u_batcher.turns.queue.no_overflow"),
        geometry=TWO_WORKERS,
        edits=[edit("tx_retire", "BATCHES = «128»", "2")],
    ),
    proof(
        "tx_reader", "tx_pkg fifo tx_reader",
        bug("tx_reader", "space_is_late", "«2 * READ_CELLS»", "READ_CELLS",
            "u_dut.never_overbooked"),
        bug("tx_reader", "ignores_room", "space_q && «queue_room»", "1'b1",
            "u_dut.reads.no_overflow"),
        bug("tx_reader", "ignores_ready", "«read_valid_o && read_ready_i»", "read_valid_o",
            "u_out.valid_holds u_out.data_holds"),
        bug("tx_reader", "overruns", "stop - «cells_t'(in_block_t'(cursor_q))»", "'0",
            "within_a_block"),
        edits=[edit("tx_pkg", "REORDER_CELLS = «512»", "16")],
    ),
    proof(
        "tx_reorder", "tx_pkg ram tx_reorder",
        bug("tx_reorder", "wrong_lap", "«completion_cookie_i < oldest_cookie»", "1'b0",
            "arrived_is_right"),
        bug("tx_reorder", "in_arrival_order", ".write_index_i(«completion_cookie_i»)",
            "oldest_cookie", "in_order"),
        geometry=NARROW,
        edits=[edit("tx_pkg", "REORDER_CELLS = «512»", "4")],
    ),
    proof(
        "tx_status", "tx_pkg fifo ram tx_turns tx_status",
        bug("tx_turns", "misses_late_news", "«turn_o && ring_o == given_ring_q»", "1'b0",
            "no_news_lost"),
        bug("tx_turns", "keeps_the_first", ".write_i(«valid_i»)", "valid_i && !queued_q[ring_i]",
            "shows_the_newest"),
        bug("tx_status", "ignores_ready", "if («status_ready_i»)", "1'b1", "u_out.valid_holds"),
        bug("tx_status", "overwrites", "waiting && pause_q == 0 && «!status_valid_o»", "1'b1",
            "u_out.data_holds"),
        geometry=TWO_WORKERS,
        edits=[edit("tx_pkg", "STATUS_CELLS = «32»", "2")], deep=True,
    ),
]

PCIE = [
    proof(
        "pcie_skid", "pcie_skid",
        bug("pcie_skid", "forgets_the_spare", "if («!ready_o») data_o", "1'b0", "u_order.in_order"),
        bug("pcie_skid", "ignores_ready", "«ready_i || !valid_o»", "1'b1",
            "u_out.valid_holds u_out.data_holds adds_no_gap u_order.count_in_range"),
    ),
    proof(
        "pcie_splitter", "pcie_pkg pcie_splitter",
        bug("pcie_splitter", "drops_the_rest", "«pop_i && last»", "pop_i", "no_cell_lost"),
        bug("pcie_splitter", "never_cuts", "if («!last»)", "1'b0", "piece_fits"),
        bug("pcie_splitter", "same_cookie", "«read_cookie_t'(most_q)»", "'0", "piece_is_next"),
        bug("pcie_splitter", "ignores_ready", "«pop_i && last»", "last",
            "u_out.valid_holds u_out.data_holds"),
    ),
    proof(
        "pcie_intake", "pcie_pkg fifo pcie_intake",
        bug("pcie_intake", "slack_short", ".SLACK («1»)", "0", "u_dut.u_questions.no_overflow"),
        edits=[edit("pcie_intake", "QUESTIONS = «64»", "8")],
    ),
    proof(
        "pcie_receiver", "pcie_pkg fifo pcie_receiver",
        bug("pcie_receiver", "slack_short", "SLACK = «3»", "1",
            "u_dut.u_receipts.no_overflow u_dut.u_cells.no_overflow"),
        edits=[edit("pcie_receiver", "DEPTH = «32»", "8")],
    ),
    proof(
        "pcie_tracker", "pcie_pkg ram sweep pcie_tracker",
        bug("pcie_tracker", "overwrites", "(«!delivery_valid_o || delivery_ready_i»)", "1'b1",
            "u_out.valid_holds u_out.data_holds u_order.in_order u_order.count_in_range"),
        edits=[edit("pcie_pkg", "logic [«7»:0] pcie_tag_t", "0")],
    ),
    proof(
        "pcie_completer", "pcie_pkg pcie_completer",
        bug("pcie_completer", "ignores_cc_ready", "if («cc_ready_i»)", "1'b1",
            "u_cc.valid_holds one_answer_each"),
        bug("pcie_completer", "shows_live_data", "{payload_q, «completion_q»}",
            "{$bits(completion_q){answer_i[0]}}", "u_cc.data_holds"),
        bug("pcie_completer", "ignores_bar_ready", "if («read_ready_i»)", "1'b1",
            "u_bar.valid_holds"),
        bug("pcie_completer", "moves_on", "if (read_ready_i) «state_q <= LISTEN»",
            "state_q <= LISTEN; else read_offset_o <= '0", "u_bar.data_holds"),
    ),
    proof(
        "pcie_msix", "pcie_pkg pcie_msix",
        bug("pcie_msix", "ignores_room", "valid_q <= «room_i»", "1'b1", "waits_for_room"),
        bug("pcie_msix", "ready_while_due", "«room_i && !due_q»", "room_i",
            "each_write_once unchanged"),
        geometry=TWO_WORKERS, deep=True,
    ),
    proof(
        "pcie_joiner", "pcie_pkg fifo pcie_joiner",
        bug("pcie_joiner", "slack_short", ".SLACK («1»)", "0", "u_dut.u_beats.no_overflow"),
        bug("pcie_joiner", "offers_twice", "holding_q && «!joins»", "1'b1",
            "u_dut.u_beats.no_underflow"),
        bug("pcie_joiner", "loses_a_header", "(«valid_i || !open_q»)", "!open_q",
            "no_beat_left_behind"),
        bug("pcie_joiner", "ignores_the_size", "«!at_boundary»", "1'b1", "within_the_payload_size"),
        edits=[edit("pcie_joiner", "BEATS = 2 * «1024»", "128")],
    ),
    proof(
        "pcie_requester", "pcie_pkg pcie_skid pcie_requester",
        bug("pcie_requester", "read_cuts_in", "reading = «!inside_q»", "1'b1",
            "u_packets.stays_whole"),
        bug("pcie_requester", "drops_the_tail", "goes_on && «!dropping_q»", "master_i",
            "start_is_marked"),
        bug("pcie_requester", "pops_for_the_spill", "«32'(reach_q) >= DESCRIPTOR_DWORDS»", "1'b1",
            "takes_just_its_beats"),
        bug("pcie_requester", "ignores_ready", ".ready_i(«rq_ready_i»)", "1'b1",
            "u_rq.valid_holds u_rq.data_holds"),
    ),
]

MAC = [
    proof(
        "mac_axil", "mac_axil",
        *(
            bug("mac_axil", f"ignores_{ready}", f"if («{ready}_i»)", "1'b1",
                f"g_channel[{channel}].u_out.valid_holds")
            for channel, ready in enumerate(("awready", "wready", "arready"))
        ),
        bug("mac_axil", "restarts", "«!writing_q && !reading_q»", "1'b1",
            " ".join(f"g_channel[{channel}].u_out.data_holds" for channel in range(3))),
    ),
    proof(
        "mac_switch", "parser_pkg mac_pkg fifo mac_switch",
        bug("mac_switch", "swaps_a_stalled_beat", "(«received || !rx_valid_o»)", "1'b1",
            "u_rx.data_holds"),
        bug("mac_switch", "mixes_frames", "if («!rx_inside_d» &&", "1'b1",
            "u_rx_frames.stays_whole"),
        bug("mac_switch", "splits_a_frame", "if («!tx_inside_d»)", "1'b1",
            "u_tx_frames.stays_whole"),
        bug("mac_switch", "goes_both_ways", "«sent && !to_loop_q»", "sent", "goes_one_way"),
        bug("mac_switch", "pops_the_wire", "«received && !from_loop_q»", "received",
            "wire_beat_taken_once"),
        bug("mac_switch", "ignores_ready", "«received && from_loop_q»", "looped_valid",
            "loop_beat_taken_once u_rx.valid_holds"),
        bug("mac_switch", "slack_short", ".SLACK («1»)", "0", "u_dut.u_loop.no_overflow"),
        geometry={"CELL_BYTES": 4},
    ),
    proof(
        "cdc_word", CROSSING,
        bug("cdc_word", "does_not_wait", "if («taken == offered_q»)", "1'b1",
            "captured_only_when_still reaches_the_latest"),
        bug("cdc_word", "tears", "captured_q <= «held_q»", "{captured_q[1], held_q[0]}",
            "shows_past_values_in_order"),
        several_clocks=True, depth=60,
    ),
    proof(
        "cdc_events", CROSSING,
        bug("cdc_events", "repeats_for_ever", "if («event_o»)", "1'b0", "none_invented"),
        bug("cdc_events", "skips", "«repeated_q + 1'b1»", "counted", "none_lost"),
        several_clocks=True,
    ),
    proof(
        "mac_receive", f"mac_pkg {CROSSING} fifo mac_buffer mac_span mac_receive",
        bug("mac_receive", "slack_short", ".SLACK («IN_FLIGHT»)", "1",
            "u_dut.u_landing.no_overflow"),
        bug("mac_receive", "keeps_a_tail", "«near_valid && !skipping_q»", "near_valid",
            "only_whole_frames"),
        edits=[edit("mac_receive", "BUFFER_BEATS = «512»", "8")],
        cuts=["u_dut.u_buffer.whole", "u_dut.far_beat"],
        geometry=NARROW, several_clocks=True, depth=50, deep=True,
    ),
]
# fmt: on

PROOFS = [*QUEUES, *TRANSMIT, *PCIE, *MAC]
