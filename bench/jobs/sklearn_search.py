"""Compares three kinds of classifier on the bundled digits, by cross-validation."""

from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

pipeline = Pipeline([("scale", StandardScaler()), ("reduce", PCA(30)), ("classify", SVC())])
choices = [
    {"classify": [SVC()], "classify__C": [0.1, 1, 10]},
    {"classify": [LogisticRegression(max_iter=500)], "classify__C": [0.1, 1, 10]},
    {"classify": [RandomForestClassifier(random_state=0)], "classify__max_depth": [4, 12]},
]
with threadpool_limits(1):  # A pool spins between calls, which makes CPU time erratic.
    search = GridSearchCV(pipeline, choices, cv=3).fit(*load_digits(return_X_y=True))
print(search.best_params_)
