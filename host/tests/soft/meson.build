foreach source : ['engine_test.c', 'shedder_test.c', 'twins_test.cpp']
    executable(source.split('.')[0], source, dependencies: [keyway, sim_card])
endforeach
