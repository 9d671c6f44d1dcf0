"""SBML, gradients, Sobol indices and fits, which reach Python through the keys of the sweep file."""

import asyncio
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from conftest import Command, decay
from numpy.testing import assert_allclose

import clotilla
from clotilla import InputError, Sweep

SBML = """<?xml version="1.0"?>
<sbml xmlns="http://www.sbml.org/sbml/level2/version4" level="2" version="4"><model name="Wachstum in µm">
  <listOfParameters>
    <parameter id="rate" value="1"/><parameter id="size" value="0" constant="false"/>
  </listOfParameters>
  <listOfRules>
    <rateRule variable="size"><math xmlns="http://www.w3.org/1998/Math/MathML"><ci>rate</ci></math></rateRule>
  </listOfRules>
</model></sbml>"""


@pytest.mark.parametrize("encoding", [None, "utf-8-sig", "utf-16", "latin-1"])
def test_sbml_from_text_or_a_file(encoding: str | None, tmp_path: Path) -> None:
    source: Any = SBML
    if encoding:
        source = tmp_path / "growth.xml"
        source.write_text(SBML, encoding)
    sweep = Sweep.from_sbml(source, (0, 2), states={"size": 1}, sweep={"rate": np.arange(3)})
    assert_allclose(clotilla.run(pickle.loads(pickle.dumps(sweep)))["size"], [1, 3, 5])
    with pytest.raises(InputError, match="did you mean `rate`"):
        Sweep.from_sbml(source, (0, 2), parameters={"rates": 2})


@pytest.mark.parametrize("text", [SBML.replace("<ci>rate", "<ci>speed"), None])
def test_bad_sbml_has_the_commands_message(text: str | None, tmp_path: Path, command: Command) -> None:
    path = tmp_path / "bad.xml"
    if text:
        path.write_text(text)
    with pytest.raises(InputError) as error:
        Sweep.from_sbml(path, (0, 1))
    assert command("import", path, "--out=bad.toml").stderr == f"error: {error.value}\n"


def test_gradients_are_columns_with_their_own_dimensions() -> None:
    gradients = {"of": ["y", "area"], "by": ["k"]}
    output = {"save_at": [0.5, 1], "summaries": {"area": "integral(y)"}, "gradients": gradients}
    data = clotilla.run(Sweep.from_dict(decay(sweep={"k": [1, 2, 3]}, output=output))).to_xarray()
    assert (data["d(y)/d(k)"].dims, data["d(area)/d(k)"].dims) == (("k", "t"), ("k",))
    assert_allclose(data["d(y)/d(k)"], -data.y * data.t, rtol=1e-6)


def test_sobol_indices_of_a_sum() -> None:
    sample = {"method": "saltelli", "count": 512, "vary": {"a": {"uniform": [0, 1]}, "b": {"uniform": [0, 1]}}}
    sweep = Sweep.from_dict(decay(parameters={"a": 0, "b": 0}, equations={"y": "a + 2 * b"}, sample=sample))
    indices = clotilla.reduce(sweep).to_dict()["indices"]["y"]
    assert_allclose([indices["a"]["first"], indices["b"]["total"]], [0.2, 0.8], atol=0.02)
    data = clotilla.run(sweep).to_xarray()
    assert_allclose(data.y, 2 + data.a + 2 * data.b)


def test_a_fit_to_a_data_frame_is_scipys() -> None:
    t = np.linspace(0.1, 1, 10)
    measured = pd.DataFrame({"t": t, "y": 3 * np.exp(-1.5 * t) + 0.01 * np.sin(40 * t)})
    measured.loc[3, "y"] = np.nan
    sweep = Sweep.from_dict(decay(data=measured, fit={"vary": {"k": [0.1, 10], "y": [1, 5]}, "starts": 4}))
    counts = []
    fit = pickle.loads(pickle.dumps(clotilla.fit(sweep, progress=lambda *count: counts.append(count))))

    known = measured.dropna()
    best, covariance = scipy.optimize.curve_fit(lambda t, k, y: y * np.exp(-k * t), known.t, known.y)
    assert_allclose([fit.parameters["k"], fit.parameters["y"]], best, rtol=1e-5)
    assert_allclose(list(fit.standard_errors.values()), np.sqrt(np.diag(covariance)), rtol=1e-3)
    assert (counts[-1], len(fit.starts), fit.starts["loss"].min()) == ((4, 4), 4, pytest.approx(fit.loss))
    assert_allclose(fit.series[0].fitted, best[1] * np.exp(-best[0] * known.t), rtol=1e-5)
    assert_allclose(clotilla.run(sweep.replace(parameters=fit.parameters))["loss"], fit.loss, rtol=1e-5)
    assert asyncio.run(clotilla.default_scheduler().submit_fit(sweep)).parameters == fit.parameters

    with pytest.raises(InputError, match="what to fit"):
        clotilla.fit(Sweep.from_dict(decay()))
