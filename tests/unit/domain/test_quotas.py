from types import SimpleNamespace

import pytest

from troth_contracts.errors import TooLarge
from troth_domain.quotas import Quota
from troth_runtime.settings import Settings


def test_the_same_bytes_count_once_and_can_be_sent_again_at_the_quota():
    stored = [SimpleNamespace(digest=digest, size=40, status="stored") for digest in "aab"]
    stored.append(SimpleNamespace(digest="d", size=40, status="expired"))
    quota = Quota(storage_bytes=100)
    quota.check_storage(stored, 20, "c")
    quota.check_storage(stored, 40, "a")
    with pytest.raises(TooLarge, match=r"hold 80 of the 100 bytes .* has 21"):
        quota.check_storage(stored, 21, "c")


def test_a_project_has_the_general_quotas_that_it_does_not_set():
    quotas = {"*": Quota(storage_bytes=5, running_jobs=2), "big": Quota(running_jobs=None)}
    settings = Settings.model_construct(quotas=quotas)
    assert settings.quota_of("other") == quotas["*"]
    assert settings.quota_of("big") == Quota(storage_bytes=5)
    assert Settings.model_construct().quota_of("default") == Quota()
