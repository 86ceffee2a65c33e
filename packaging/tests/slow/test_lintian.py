"""The package under Debian's checker. debian/lintian-overrides has the exceptions."""

from installation import make, output


def test_lintian_has_no_error_or_warning(tmp_path):
    package = output(*make("deb", f"DEB_DIR={tmp_path}")).splitlines()[-1]
    output("lintian", "--allow-root", "--fail-on", "error,warning", package)
