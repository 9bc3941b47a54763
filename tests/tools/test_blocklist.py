"""Only the decision is tested. None of these lines is ever run."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hivemind.tools.approval import Approval
from hivemind.tools.blocklist import danger_in

ROOT = Path("/srv/code/app")

REFUSED = r"""
rm -fr /
rm / -r
rm --recursive --force //
/bin/rm -Rf '/'
\rm -rf "/"*
r''m -rf /usr/
rm -rf /tmp/../etc
rm -rf ~
rm -rf "$HOME"/*
rm -rf ${HOME}/
rm -rf ..
rm -rf .
rm -rf *
rm -rf .git
rm -rf "$PWD"
cd / && rm -rf *
cd; rm -rf ./*
cd build && cd .. && rm -rf *
sudo -u root env A=1 nice -n 5 rm -rf /
timeout 5s rm -rf / 2>/dev/null
true||rm -rf /
if true; then rm -rf /; fi
echo $(rm -rf /)
echo "now `rm -rf /`"
bash -lc 'sh -c "rm -rf /"'
eval "rm -rf /"
find / -delete
find ~ -type f -exec rm {} +
chmod -R 777 /
mkfs -t ext4 /dev/sdz1
dd if=/dev/zero of=/dev/nvme9n1
echo x >/dev/sdz
diskutil eraseDisk APFS X disk9
:(){ :|:& };:
sudo shutdown -h now
systemctl reboot
kill -9 -1
FORMAT d: /q
C:\Windows\System32\format.com C:
cmd /c "rd /s /q C:\"
del /f /s /q C:\*.*
powershell -Command Remove-Item -Recurse C:\Users
"""

ALLOWED = r"""
rm -rf build/ dist/* *.egg-info
rm -rf /tmp/scratch ~/.cache/thing
rm -rf /srv/code/app/build
cd build && rm -rf *
rm -rf build 2>/dev/null; ls /
rm -f *
rm -rf ""
git rm -r --cached .
git log --format=%h
git commit -m "guard against rm -rf / and mkfs; reboot later"
echo 'rm -rf /' # ; rm -rf /
echo '$(reboot)' ";" reboot
grep -rn shutdown /
command -v mkfs
ruff format .
format --check src
find . -name '*.pyc' -delete
find build -newer /etc -delete
chmod -R u+w .
dd if=/dev/zero of=blank.img count=1
fdisk -l /dev/sdz
kill -1 4242
python reboot.py
"""


@pytest.mark.parametrize("line", [*REFUSED.strip().split("\n"), "ls\nrm -rf \\\n /", "cat <<E\nx\nE\nrm -rf /"])
def test_refused(line):
    assert danger_in(line, ROOT)


@pytest.mark.parametrize("line", [*ALLOWED.strip().split("\n"), "cat > notes <<'E'\nreboot\nrm -rf /\nE\nls"])
def test_allowed(line):
    assert danger_in(line, ROOT) is None


def test_a_project_at_the_top_of_the_disk_is_like_any_other():
    assert danger_in("rm -rf build; chmod -R u+w .; find . -name x -delete", Path("/app")) is None


def test_a_refused_command_is_not_even_proposed(tools):
    tools.approve = lambda _: Approval(False, "test")
    assert "erase a disk" in tools.refused("run_command", command="exit; format Z:")
    assert tools.proposals == []


@given(
    st.lists(st.sampled_from([*"'\"\\$()`;&|<>#\n *~/", "<<", "sh -c ", "eval ", "cd ", "sudo -u", "ls"])).map("".join)
)
def test_no_line_confuses_it(line):
    assert danger_in(line, ROOT) is None
    assert danger_in(f"mkfs x\n{line}", ROOT)
