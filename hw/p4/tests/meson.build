executable(
    'keyway-player',
    'player.cpp',
    dependencies: [keyway, sim_card],
    build_by_default: false,
)
