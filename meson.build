project(
    'keyway',
    'c',
    'cpp',
    version: '0.1.0',
    license: 'Apache-2.0',
    meson_version: '>=1.3',
    default_options: ['c_std=c17', 'cpp_std=c++20', 'warning_level=2', 'buildtype=debugoptimized'],
)
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wvla', language: 'c')

# For the code that every request runs. gcc would copy a key, or clear a structure, with a string
# instruction that is slow to start.
compiler = meson.get_compiler('c')
request_path_args = compiler.get_supported_arguments('-mstringop-strategy=libcall', '-fno-plt')
# A program that links with these is optimised as a whole, so that the functions marked `flatten`
# inline across files and keyway.h. That takes seconds, so every other program links the ordinary
# code that the same objects hold.
whole_program_args = []
if compiler.get_id() == 'gcc' and get_option('optimization') in ['2', '3']
    request_path_args += ['-flto', '-ffat-lto-objects']
    whole_program_args = ['-flto', '-flto=auto'] # only the first cancels -fno-lto
    add_project_link_arguments('-fno-lto', language: ['c', 'cpp'])
endif

generated = get_option('generated')
abi = declare_dependency(compile_args: ['-isystem', generated / 'gen'])
python = find_program('python')

subdir('firmware')
subdir('sim')
subdir('host')
subdir('packaging')
subdir('sim/lab')
subdir('sim/rig')
subdir('sim/pcie')
subdir('sim/bench')
subdir('sim/check')
subdir('sim/equivalence')
subdir('sim/qemu')
subdir('hw/p4/tests')
