from cytoquorum.annotate.views import field_pictures

urlpatterns = [*field_pictures.urlpatterns]
