from contextlib import ExitStack
from functools import partial

import pytest

from support.gateway import start_gateway


@pytest.fixture
def serve(user):
    with ExitStack() as stack:
        yield partial(start_gateway, stack)


@pytest.fixture
def machine(user):
    """The fleet's only one. A test puts what it should say in its `replies`."""
    return user.model()


@pytest.fixture
def gateway(machine, serve):
    return serve()
