"""Makes each server's systemd unit from one template."""

from dataclasses import dataclass
from pathlib import Path

TEMPLATE = Path(__file__).with_name("systemd") / "server.service.in"


@dataclass(frozen=True)
class Service:
    description: str
    flags: str = ""
    settings: tuple[str, ...] = ()


SERVICES = {
    "keyway-memcached": Service(
        "Keyway's memcached-compatible cache",
        settings=(
            "# A live upgrade, to the program that is now installed. The main process stays.",
            "ExecReload=@BIN@/keywayctl --control @CONTROL@ upgrade @BIN@/@NAME@",
        ),
    ),
    "keyway-openflow": Service("Keyway's OpenFlow controller"),
    "keyway-rocksdb": Service(
        "Keyway's durable store for Redis clients",
        flags=" --dir /var/lib/@NAME@",
        settings=("StateDirectory=@NAME@", "StateDirectoryMode=0700", "TimeoutStartSec=15min"),
    ),
    "keyway-search": Service("Keyway's text search", settings=("TimeoutStartSec=15min",)),
}


def write_units(prefix: Path, directory: Path) -> None:
    directory.mkdir(parents=True)
    for name, service in SERVICES.items():
        text = TEMPLATE.read_text()
        # In this order, since the earlier values use the later names.
        for variable, value in {
            "DESCRIPTION": service.description,
            "FLAGS": service.flags,
            "SETTINGS": "".join(f"{line}\n" for line in service.settings),
            "CONTROL": "/run/@NAME@/control",
            "NAME": name,
            "BIN": str(prefix / "bin"),
        }.items():
            text = text.replace(f"@{variable}@", value)
        (directory / f"{name}.service").write_text(text)
