from cytoquorum.annotate.views import charts

urlpatterns = [*charts.urlpatterns]
