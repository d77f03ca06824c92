"""Empirical orthogonal functions, against known analyses and NumPy's SVD."""

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import alchemist
from alchemist.ml import EOF


def field_with_land(shape, seed=0):
    random = np.random.default_rng(seed)
    field = 280 + random.normal(size=shape) * random.uniform(1, 5, shape[1:])
    field[:, random.random(shape[1:]) < 0.3] = np.nan
    return field


def test_the_pacific_winters_have_the_known_modes(ac, shared_data):
    with netCDF4.Dataset(shared_data / "netcdf" / "sst_ndjfm_anom.nc") as file:
        sst, latitude = file["sst"][:], file["latitude"][:]
    model = EOF(3, weights=np.sqrt(np.cos(np.deg2rad(latitude)))[:, None]).fit(sst)
    assert_allclose(model.explained_variance_ratio_, [0.4898629, 0.1291875, 0.0713110], atol=1e-7)
    assert model.components_.shape == (3, 18, 30)
    assert np.isfinite(model.components_[0]).sum() == 450
    assert_array_equal(np.isnan(model.components_), sst.mask[:3])


def test_the_ocean_model_has_the_known_modes(ac, shared_data):
    with netCDF4.Dataset(shared_data / "netcdf" / "tos_O1_2001-2002.nc") as file:
        tos = file["tos"][:]
    for dtype in [np.float64, np.float32]:
        model = EOF(3).fit(ac.send(tos.astype(dtype), nulls="nan"))
        ratios = model.explained_variance_ratio_
        assert_allclose(ratios, [0.8697052, 0.0412210, 0.0249924], rtol=0, atol=5e-8)
    assert np.isfinite(model.components_[0]).sum() == 21_090


@pytest.mark.parametrize("shape", [(12, 5, 8), (90, 3, 2, 4), (40, 9)])
def test_the_maps_are_the_singular_vectors_of_the_weighted_anomalies(two, shape):
    field, weights = field_with_land(shape), np.linspace(0.5, 2, shape[-1])
    sea = np.isfinite(field[0])
    anomalies = ((field - field.mean(axis=0)) * weights)[:, sea]
    _, s, vt = np.linalg.svd(anomalies, full_matrices=False)
    vt *= np.sign(vt[np.arange(len(vt)), abs(vt).argmax(axis=1)])[:, None]
    for X in [field, two.send(field)]:
        model = EOF(3, weights=weights)
        series = model.fit_transform(X)
        assert type(series) is type(X)
        assert_allclose(model.components_[:, sea], vt[:3], atol=1e-11)
        assert np.isnan(model.components_[:, ~sea]).all()
        assert_allclose(model.explained_variance_ratio_, s[:3] ** 2 / (s**2).sum())
        assert_allclose(np.asarray(series), anomalies @ vt[:3].T, atol=1e-10)
        assert_allclose(np.asarray(model.transform(X)), np.asarray(series), atol=1e-12)
        back = model.inverse_transform(series)
        expected = np.full(shape, np.nan)
        expected[:, sea] = anomalies @ vt[:3].T @ vt[:3]
        assert type(back) is type(X)
        assert_allclose(np.asarray(back), expected / weights + field.mean(axis=0))


def test_all_the_modes_give_back_the_field_and_a_cell_of_no_weight_its_mean(two):
    field = field_with_land((6, 4, 5)).astype(np.float32)
    weights = np.where(np.isnan(field[0]), np.nan, np.arange(4)[:, None])
    model = EOF(6, weights=weights)
    back = model.inverse_transform(model.fit_transform(field))
    assert back.dtype == np.float32
    assert_allclose(back[:, 1:], field[:, 1:], rtol=1e-6)
    assert_allclose(back[0, 0], field[:, 0].mean(axis=0), rtol=1e-6)
    maps = np.nan_to_num(model.components_.reshape(6, -1))
    assert_allclose(maps @ maps.T, np.eye(6), atol=1e-5)


def test_bad_fields_and_weights_are_refused(two):
    field = field_with_land((10, 4, 5))
    field[:, 2, 3] = np.arange(10)
    gappy = field.copy()
    gappy[[4, 8], 2, 3] = np.nan
    fitted = EOF(2).fit(field)
    for attempt, X, message in [
        (EOF(2).fit, gappy, r"cell \(2, 3\) is missing \(NaN\) at 2 of the 10 .*row 4, column 13"),
        (fitted.transform, gappy, "NaN at row 4, column 13"),
        (fitted.transform, field.reshape(10, 5, 4), r"\(5, 4\), but EOF was fitted to \(4, 5\)"),
        (fitted.inverse_transform, np.ones((3, 3)), "3 columns, but EOF has 2 components"),
        (EOF(11).fit, field, "11 components with only 10 times"),
        (EOF(1).fit, np.full((3, 2, 2), np.nan), "only 0 cells"),
        (EOF(2, weights=np.ones(4)).fit, field, r"weights of shape \(4,\) do not broadcast"),
        (EOF(2, weights=-1).fit, field, "not negative"),
    ]:
        with pytest.raises(alchemist.InputError, match=message):
            attempt(X)
