"""The code of docs/serving.md, with a Django project around its view."""

import atexit
import re
from functools import cache
from tempfile import TemporaryDirectory
from types import ModuleType

import django
from django.conf import settings
from django.urls import re_path

from tests.support import ROOT


@cache
def serving_page():
    """Returns the page's examples as a module. Django sets itself up only once in a process."""
    page = (ROOT / "docs" / "serving.md").read_text("utf-8")
    module = ModuleType("manual")
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code, vars(module))
    urls = ModuleType("urls")
    urls.urlpatterns = [re_path("", module.django_view)]
    # Django never closes a database that is in memory.
    folder = TemporaryDirectory()
    atexit.register(folder.cleanup)
    settings.configure(
        ROOT_URLCONF=urls,
        ALLOWED_HOSTS=["127.0.0.1", "testserver"],
        DATABASES={
            "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{folder.name}/db"}
        },
        MIDDLEWARE=[
            "django.middleware.gzip.GZipMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
        ],
        LOGGING_CONFIG=None,
    )
    django.setup()
    return module
