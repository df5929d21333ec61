"""Where the console listens, how it is encrypted, and how long a login lasts."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from toolwear.plant.section import Name, PlantPath, Section

HostName = Annotated[str, StringConstraints(pattern=r"^([A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*|[0-9A-Fa-f:]+)$")]


class ConsoleSettings(Section):
    host: Name = "127.0.0.1"  # any address but loopback needs a login, and gets HTTPS
    port: int = Field(default=8300, ge=0, le=65535)  # 0: any free one
    login: bool = False  # on loopback too
    behind_https_proxy: bool = False  # the console then makes no certificate, and needs a login
    names: tuple[HostName, ...] = ()  # for its own certificate, besides the computer's
    session_h: float = Field(default=12, gt=0, le=24 * 90)
    certificate: PlantPath | None = None  # PEM; in place of its own
    private_key: PlantPath | None = None  # unless the certificate's file holds it

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if self.private_key and not self.certificate:
            raise ValueError("private_key needs certificate to be set too")
        return self
