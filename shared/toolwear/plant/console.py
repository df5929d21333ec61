"""Where the console listens, and how long a login lasts."""

from typing import Self

from pydantic import Field, model_validator

from toolwear.plant.section import Name, PlantPath, Section


class ConsoleSettings(Section):
    host: Name = "127.0.0.1"  # any address but loopback needs a login
    port: int = Field(default=8300, ge=0, le=65535)  # 0: any free one
    login: bool = False  # on loopback too, as behind a proxy
    session_h: float = Field(default=12, gt=0, le=24 * 90)
    certificate: PlantPath | None = None  # PEM; with it the console uses HTTPS
    private_key: PlantPath | None = None  # unless the certificate's file holds it

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if self.private_key and not self.certificate:
            raise ValueError("private_key needs certificate to be set too")
        return self
