"""Proves the RTL's assertions with Yosys and ABC. The proofs are listed in hw/formal/*.py."""

from .proof import Bounded, Bug, Induction, Pdr, Proof

__all__ = ["Bounded", "Bug", "Induction", "Pdr", "Proof"]
