"""Who a request really comes from, when a proxy stands in front of the site."""

import ipaddress
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse


def forwarded_by_proxy(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Believe X-Forwarded-For and X-Forwarded-Proto only from the addresses in CYTOQUORUM_PROXY.

    It is middleware, and no option of the server, so that it holds under waitress and gunicorn alike.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        if not _is_proxy(request.META.get("REMOTE_ADDR", "")):
            request.META.pop("HTTP_X_FORWARDED_PROTO", None)
        # Each proxy appends the address that it saw. All before the first stranger's may be made up.
        hops = request.META.pop("HTTP_X_FORWARDED_FOR", "").replace(",", " ").split()
        while hops and _is_proxy(request.META.get("REMOTE_ADDR", "")) and _address(hops[-1]):
            request.META["REMOTE_ADDR"] = hops.pop()
        return get_response(request)

    return middleware


def _is_proxy(text: str) -> bool:
    address = _address(text)
    return address is not None and any(address in network for network in settings.TRUSTED_PROXIES)


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
